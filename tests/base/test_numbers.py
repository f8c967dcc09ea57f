"""Numbers, shares, values and lists in words."""

import numpy as np
import pytest

from sklearn_ale._base import numbers


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (0.01234, 2, "0.012"),
        (-3.14, 2, "-3.1"),
        (9.99, 2, "10"),
        (999.9, 3, "1000"),
        (2024.2, 2, "2024"),
        (31415.9, 4, "31,416"),
        (-0.0, 4, "0"),
        (1.234e-7, 2, "1.2e-07"),
        (1.234e20, 2, "1.2e+20"),
        (-np.inf, 2, "-inf"),
    ],
)
def test_a_number_keeps_its_digits_and_its_whole_units(value, digits, text):
    assert numbers.number(value, digits) == text


def test_different_values_get_different_texts():
    assert numbers.distinct_numbers([1234.5, -0.0, 0.0]) == ["1230", "0", "0"]
    assert numbers.distinct_numbers([1.00011, 1.00024]) == ["1.0001", "1.0002"]
    assert len(set(numbers.distinct_numbers([0.1, np.nextafter(0.1, 1)]))) == 2
    days = np.array([1, 2], dtype="m8[D]")
    assert numbers.distinct_values(days) == ["1 day", "2 days"]
    assert len(set(numbers.distinct_values(np.array([1, 2], dtype="m8[ns]")))) == 2


def test_a_share_is_all_or_nothing_only_if_it_is_so():
    texts = map(numbers.percent, [-1e-12, 0.001, 0.42, 0.999, 1 - 1e-12])
    assert list(texts) == ["0%", "under 1%", "42%", "over 99%", "100%"]
    assert numbers.percent(0.0001, 1) == "under 0.1%"


def test_a_list_counts_what_it_leaves_out():
    assert numbers.listed("a") == "a"
    assert numbers.listed("abc", "or", most=3) == "a, b or c"
    assert numbers.listed("abcde", most=2) == "a, b and 3 more"


def test_the_numbers_of_figures():
    assert numbers.number(31416.25, 10) == "31,416.25"
    assert numbers.fixed(-1e-5, 2) == "0.00"
    assert numbers.fixed(-1234.5, 1) == "−1,234.5"
    assert numbers.aligned([12.34, -0.01], 12.34, "+") == ["+12.3", "+0.0"]
    assert numbers.aligned([1.234e-9], 1.234e-9) == ["1.23e−09"]
    weights = {0.04: "0.04", 87: "87", 999.6: "1k", 1234: "1.2k", 35e6: "35M"}
    assert {weight: numbers.brief(weight) for weight in weights} == weights
    hours = {0: "0:00", 14.5: "14:30", 23.999: "23:59", 24: "24:00"}
    assert {hour: numbers.clock(hour) for hour in hours} == hours

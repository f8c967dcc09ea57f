"""A few reports on known models, and that the checker can tell a false finding.

benchmarks/findings.py runs several hundred.
"""

from dataclasses import replace
from functools import cache

import pytest

from .checker import Checker
from .generator import make_case
from .run import report_on

# Between them, these seeds have every kind of finding that claims something.
SEEDS = [7, 10, 19, 61]


@cache
def checker_of(seed):
    case = make_case(seed)
    return Checker(case, report_on(case))


def first_of(kind):
    """Return the first finding of a kind, with the checker of its report."""
    for checker in map(checker_of, SEEDS):
        for finding in checker.report.findings:
            if finding.kind == kind:
                return checker, finding
    raise LookupError(f"No seed gives a finding of the kind {kind}.")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_finding_is_true_and_nothing_planted_is_missed(seed):
    checker = checker_of(seed)
    assert 4 < len(checker.report.findings) <= 12
    assert [fault for f in checker.report.findings for fault in checker.faults(f)] == []
    assert all(checker.planted().values())


def sizes_times(factor):
    def spoil(finding):
        changes = tuple(c._replace(size=factor * c.size) for c in finding.changes)
        return replace(finding, changes=changes)

    return spoil


def number_times(name, factor):
    return lambda f: replace(f, numbers=f.numbers | {name: factor * f.numbers[name]})


def swapped(one, other):
    return lambda f: replace(
        f, text=f.text.replace(*((one, other) if one in f.text else (other, one)))
    )


def rules_swapped(finding):
    one, other = finding.changes
    changes = one._replace(rule=other.rule), other._replace(rule=one.rule)
    return replace(finding, changes=changes)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("score", lambda f: number_times(next(iter(f.numbers)), 1.01)(f)),
        ("score", lambda f: replace(f, text="It is good.")),
        ("importance", lambda f: replace(f, features=f.features[::-1])),
        ("importance", lambda f: number_times(f.features[0], 0.5)(f)),
        ("curve", sizes_times(-1)),
        ("curve", sizes_times(1.01)),
        ("curve", swapped("raises", "lowers")),
        ("curve", lambda f: replace(f, text=f.text.split(" by ")[0])),
        ("curve", number_times("share", 0.9)),
        ("region", sizes_times(1.01)),
        ("region", rules_swapped),
        ("pair", number_times("gain", 0.5)),
        ("pair", lambda f: replace(f, kind="additive")),
        ("pair", lambda f: replace(f, kind="joint_share", numbers={"joint_share": 0})),
        ("bias", number_times("gap", 1.01)),
        ("bias", swapped("too low", "too high")),
        ("error_segment", number_times("gap", -1)),
        ("error_segment", number_times("share", 1.5)),
        ("error_segment", swapped("too low", "too high")),
        ("difference", number_times("distance", 1.01)),
        ("difference_segment", number_times("gap", 3)),
        ("difference_effects", lambda f: replace(f, features=("odd",))),
        ("loss_change", number_times("loss_change", 1.01)),
        ("loss_change", swapped("better", "worse")),
    ],
)
def test_the_checker_catches_a_falsified_finding(kind, spoil):
    checker, finding = first_of(kind)
    assert not checker.faults(finding)
    assert checker.faults(spoil(finding))


def test_the_checker_notices_what_is_not_said(monkeypatch):
    unsaid = set()
    for checker in map(checker_of, SEEDS):
        monkeypatch.setattr(checker.report, "findings", [])
        unsaid |= {what for what, is_said in checker.planted().items() if not is_said}
    assert unsaid == {"feature", "interaction", "weak segment", "change"}

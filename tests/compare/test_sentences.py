"""The words of a comparison, which a report quotes."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from sklearn_ale import compare_models
from sklearn_ale._compare.result import Writer

X = pd.DataFrame({"a": np.arange(2000) % 10, "b": np.arange(2000) // 10})


def test_sentences_take_names_and_labels_and_carry_their_numbers():
    found = compare_models(lambda X: X.b, lambda X: X.b + 20_000 * (X.a > 7), X, X.b)
    sentences = Writer(found, {"a": "age"}, "v1", "v2", "price").sentences()
    assert [s.text for s in sentences] == [
        "From v1 to v2, the price moves up or down by 8940 (root mean square). On "
        "average it is 4000 higher.",
        "Where age > 7 (20% of the rows), the price is on average 20,000 higher in v2; "
        "elsewhere it is the same.",
        "The effect that changes most in v2 is that of age.",
        "V2 predicts worse than v1: the root mean squared error goes from 0 to 8940.",
    ]
    assert_allclose(sentences[0].numbers["distance"], 20_000 * 0.2**0.5)
    assert (sentences[1].rule, sentences[1].features) == ("a > 7", ("a",))


def test_close_losses_get_the_digits_that_tell_them_apart():
    found = compare_models(lambda X: X.b + 100, lambda X: X.b + 100.02, X, X.b)
    assert found.describe()[-1].endswith("goes from 100 to 100.02.")

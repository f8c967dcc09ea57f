import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from sklearn_ale import PDExplainabilityDisplay, pd_explainability, pd_forward_selection

from ..helpers import encoded, interacting, mixed_frame, two_outputs
from .checks import assert_nothing_overlaps, legend_labels, texts

X = mixed_frame(80, missing=0.1)
PAIRS = [
    ("a", "b"),
    ("colour", "a"),
    ("a", "size"),
    ("colour", "size"),
    ("flag", "count"),
    ("b", "count"),
]
show = PDExplainabilityDisplay.from_estimator


@pytest.mark.parametrize(
    ("kind", "terms"),
    [
        ("match", ["a"]),
        ("match", [*X, *PAIRS]),
        ("dependence", [*X, *PAIRS]),
        ("gap", PAIRS),
        ("bar", None),
        ("matrix", None),
        ("path", None),
    ],
)
@pytest.mark.slow
def test_nothing_overlaps(kind, terms):
    assert_nothing_overlaps(show(interacting, X, terms, kind=kind))


def test_match_has_predictions_across_and_dependence_up():
    results = pd_explainability(interacting, X, [("a", "b", "size")])
    display = PDExplainabilityDisplay(results).plot()
    result, ax = results["a", "b", "size"], display.axes_[0, 0]
    assert display.explainabilities is results
    assert_allclose(
        display.scatters_[0, 0].get_offsets().T,
        [interacting(X), result.partial_dependence[0]],
    )
    assert ax.get_xlim() == ax.get_ylim() == tuple(display.lines_[0, 0].get_ydata())
    assert f"{result.score:.3f}" in ax.get_title()
    assert len(display.plot(subsample=10).scatters_[0, 0].get_offsets()) == 10
    assert "10 random rows of 80" in display.caption_.get_text()


@pytest.mark.slow
def test_dependence_is_a_curve_over_the_predictions_or_a_surface():
    display = show(interacting, X, ["a", "b", ("a", "b")], kind="dependence")
    order, results = np.argsort(X["a"].to_numpy()), display.explainabilities
    assert_allclose(
        display.lines_[0, 0].get_xydata().T,
        [X["a"].iloc[order], results["a"].partial_dependence[0, order]],
    )
    known, in_strip = display.axes_[0, 1].collections[:2]
    assert known is display.scatters_[0, 1]
    assert_allclose(known.get_offsets()[:, 1], interacting(X)[X["b"].notna()])
    assert_allclose(in_strip.get_offsets()[:, 1], interacting(X)[X["b"].isna()])
    assert_allclose(
        display.contours_[0, 2].zmax,
        results["a", "b"].partial_dependence[0, X["b"].notna()].max(),
    )
    assert "missing" in texts(display)
    assert (
        f"{X['b'].isna().sum()} rows with a missing value"
        in display.axes_[0, 2].get_title()
    )


def test_gap_colours_dependence_minus_prediction_symmetrically():
    display = show(interacting, X, [("a", "count")], kind="gap")
    dots = display.scatters_[0, 0]
    gap = display.explainabilities["a", "count"].partial_dependence[0] - interacting(X)
    assert_allclose(
        dots.get_array()[np.argsort(dots.get_offsets()[:, 0])], gap[np.argsort(X["a"])]
    )
    assert dots.norm.vmax == -dots.norm.vmin == np.abs(gap).max()


def test_bar_matrix_and_path_show_the_scores():
    display = show(interacting, X, kind="bar")
    assert_allclose(
        [bar.get_width() for bar in display.bars_[0, 0]],
        display.explainabilities.summary()["score"],
    )
    display = show(interacting, X, ["a", "b"], kind="matrix")
    a, b, both = (result.score for result in display.explainabilities.values())
    assert_allclose(display.images_[0, 0].get_array(), [[a, both], [both, b]])
    path = pd_forward_selection(interacting, X, max_features=2)
    display = PDExplainabilityDisplay(path).plot(kind="path")
    first, second = list(path)[-1]
    assert_allclose(
        display.lines_[0, 0].get_xdata(), [result.score for result in path.values()]
    )
    assert [t.get_text() for t in display.axes_[0, 0].get_yticklabels()] == [
        first,
        f"+ {second}",
    ]


def test_targets():
    model = encoded(LogisticRegression(), X).fit(X, interacting(X) > 3)
    display = show(model, X, "a", target=False)
    assert_allclose(
        display.scatters_[0, 0].get_offsets()[:, 0], model.predict_proba(X)[:, 0]
    )
    display = show(two_outputs, X, "a", kind="bar", target=1)
    both = pd_explainability(two_outputs, X, "a")
    assert_allclose(display.bars_[0, 0][0].get_width(), both["a"].output_scores[1])
    display = PDExplainabilityDisplay(both)
    assert legend_labels(display.plot())[:2] == ["output 0", "output 1"]


@pytest.mark.parametrize("kind", ["match", "dependence", "bar", "path"])
def test_overlays(kind):
    first = show(interacting, X, "colour", kind=kind, name="one")
    second = show(lambda X: X["a"], X, "colour", kind=kind, name="two", ax=first.axes_)
    assert legend_labels(second)[:2] == ["one", "two"]
    with pytest.raises(ValueError, match="holds another term"):
        show(interacting, X, "a", ax=first.axes_)


@pytest.mark.filterwarnings("ignore:.*is constant")
@pytest.mark.parametrize(
    "kind", ["match", "dependence", "gap", "bar", "matrix", "path"]
)
@pytest.mark.parametrize(
    "column",
    [
        np.nan,
        1,
        ["$\\bad{$", None] * 40,
        pd.date_range("2020", periods=80),
        pd.to_timedelta([*range(79), None], "D"),
        X["a"],
    ],
)
@pytest.mark.slow
def test_awkward_columns_and_names(kind, column):
    name = "$\\bad{$"
    terms = [(name, "a")] if kind == "gap" else [name, (name, "a")]
    # By default a copy of a column is one feature with it, and so makes no pair.
    views = None if isinstance(column, pd.Series) else "auto"
    awkward = X.assign(**{name: column})
    display = show(interacting, awkward, terms, kind=kind, views=views)
    assert any(name in text for text in texts(display))


def test_overlays_that_would_mislead_are_refused():
    for kind in ("gap", "dependence", "matrix"):
        first = show(interacting, X, [("a", "b")], kind=kind)
        with pytest.raises(ValueError, match="would hide"):
            show(interacting, X, [("a", "b")], kind=kind, ax=first.axes_)
    with pytest.raises(ValueError, match="log prediction on the prediction"):
        show(
            lambda X: X["count"] + 1,
            X,
            "count",
            link="log",
            ax=show(interacting, X, "count").axes_,
        )


def test_paths_that_differ_cannot_share_their_names():
    _, (left, right) = plt.subplots(1, 2, sharey=True)
    show(interacting, X, ["a", ("a", "b")], kind="path", ax=left)
    with pytest.raises(ValueError, match="without sharey"):
        show(interacting, X, ["b", ("a", "b")], kind="path", ax=right)


def test_sampling_noise_does_not_show_as_structure_within_a_cell():
    display = show(
        interacting,
        X,
        [("size", "flag")],
        kind="dependence",
        method="sample",
        max_evaluations=1,
    )
    assert len(np.unique(display.scatters_[0, 0].get_array())) == 6

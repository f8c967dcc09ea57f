"""A stored transformer or scorer keeps the options of the release that stored it."""

import pickle

import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import sklearn_ale as sa

from . import program_3 as program
from .test_format_1 import assert_holds
from .test_format_3 import NUMBERS, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# Under views="auto", a new fit chooses its views anew.
TRANSFORMERS = [
    n for n in NUMBERS if n.endswith("transformer") and "close auto" not in n
]


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_stored_transformer_refits_to_the_same_values(name):
    case = name.split()[0]
    _, rows, y = program.CASES[case]
    refitted = clone(load()[name]).fit(rows, y)
    assert_holds(program.numbers(refitted, case), NUMBERS[name], name)


def test_a_stored_scorer_takes_the_log_odds_of_any_probabilities_for_auto():
    X, stored = program.X[["a", "visits"]], load()["classes auto scorer"]
    forest = RandomForestClassifier(5, min_samples_leaf=30, random_state=0)
    tree = DecisionTreeRegressor(max_depth=3)
    for model, y, link in [(forest, program.LABELS, "logit"), (tree, program.Y, None)]:
        explicit = sa.make_ale_scorer(n_bins=4, window=None, views=None, link=link)
        assert stored(model.fit(X, y), X) == explicit(model, X)


@pytest.mark.parametrize(
    ("library", "name", "link"),
    [
        ("sklearn.ensemble", "RandomForestClassifier", "logit"),
        ("sklearn.linear_model", "PoissonRegressor", None),
        ("xgboost", "XGBClassifier", "logit"),
        ("xgboost", "XGBRegressor", None),
        ("lightgbm", "LGBMClassifier", "logit"),
    ],
)
def test_an_unfitted_transformer_keeps_what_auto_meant(library, name, link):
    model = getattr(pytest.importorskip(library), name)()
    state = sa.ALETransformer(model, link="auto").get_params(deep=False)
    stored = object.__new__(sa.ALETransformer)
    stored.__setstate__(state)  # without the number of a format, as until 0.3
    assert stored.link == link


def test_what_is_stored_today_keeps_its_options():
    step = sa.ALETransformer(RandomForestClassifier(), n_bins=4, link="auto")
    scorer = sa.make_ale_scorer(n_bins=4)
    for item in (step, scorer):
        assert repr(pickle.loads(pickle.dumps(item))) == repr(item)

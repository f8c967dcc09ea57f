"""The link that a model declares, and the scale that it puts the results on."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import sklearn_ale as sa
from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import explain_rows, h_statistics, pd_explainability, testing

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=300) / 2
TWO, THREE = (SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-0.5, 0.5])
AMOUNTS = np.exp(SIGNAL / 2)


def class_scores(probabilities):
    logs = np.log(probabilities)
    return logs - logs.mean(axis=1, keepdims=True)


LINKS = {None: np.asarray, "logit": logit, "log": np.log, "softmax": class_scores}


def assert_declares(model, link, **options):
    """Check the link, and the effects against those of its formula as a function."""
    respond = getattr(model, "predict_proba", None) or model.predict

    def linked(X):
        values = LINKS[link](np.asarray(respond(X), dtype=float))
        is_binary = values.ndim == 2 and values.shape[1] == 2
        return values[:, 1] if is_binary else values

    options |= {"views": None, "n_bins": 5}
    found = ale(model, X, link="auto", **options)
    expected = ale(linked, X, views=None, n_bins=5)
    assert found.link == link
    for term in expected:
        assert_allclose(found[term].values, expected[term].values, atol=1e-5)
    assert_allclose(found.mean_prediction, expected.mean_prediction, atol=1e-5)
    return found


def boosting(kind=ensemble.HistGradientBoostingClassifier, **options):
    return kind(max_iter=5, **options)


@pytest.mark.parametrize(
    ("model", "y", "link"),
    [
        (LogisticRegression(), TWO, "logit"),
        (LogisticRegression(), THREE, "softmax"),
        (linear_model.SGDClassifier("log_loss", alpha=1, random_state=0), TWO, "logit"),
        (LinearDiscriminantAnalysis(), THREE, "softmax"),
        (linear_model.PoissonRegressor(), AMOUNTS, "log"),
        (linear_model.GammaRegressor(), AMOUNTS, "log"),
        (linear_model.TweedieRegressor(power=1.5), AMOUNTS, "log"),
        (linear_model.TweedieRegressor(), AMOUNTS, None),
        (
            TransformedTargetRegressor(func=np.log, inverse_func=np.exp),
            AMOUNTS,
            "log",
        ),
        (make_pipeline(StandardScaler(), LogisticRegression()), THREE, "softmax"),
        (GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=2), TWO, "logit"),
        (FrozenEstimator(LogisticRegression().fit(X, THREE)), THREE, "softmax"),
    ],
)
def test_a_linear_model_adds_up_under_its_link(model, y, link):
    assert assert_declares(model.fit(X, y), link).r2 == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(
    ("model", "y", "link"),
    [
        (boosting(), TWO, "logit"),
        (boosting(), THREE, "softmax"),
        (
            boosting(ensemble.HistGradientBoostingRegressor, loss="gamma"),
            AMOUNTS,
            "log",
        ),
        (boosting(ensemble.HistGradientBoostingRegressor), AMOUNTS, None),
        (
            ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential"),
            TWO,
            "logit",
        ),
        (ensemble.AdaBoostClassifier(n_estimators=5), THREE, "softmax"),
        (ensemble.RandomForestClassifier(5), TWO, None),
        (ensemble.RandomForestRegressor(5, criterion="poisson"), AMOUNTS, None),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), TWO, None),
        (linear_model.SGDClassifier("log_loss", alpha=1, random_state=0), THREE, None),
        (GaussianNB(), TWO, None),
    ],
)
def test_other_models_of_scikit_learn(model, y, link):
    assert_declares(model.fit(X, y), link)


BOOSTERS = {
    "lightgbm": ("LGBM", {"n_estimators": 5, "verbose": -1}),
    "xgboost": ("XGB", {"n_estimators": 5}),
    "catboost": (
        "CatBoost",
        {"iterations": 5, "verbose": 0, "allow_writing_files": False},
    ),
}


@pytest.mark.parametrize(
    ("library", "loss", "y", "link"),
    [
        ("lightgbm", {"objective": "binary", "sigmoid": 0.7}, TWO, "logit"),
        ("lightgbm", {"objective": "multiclass"}, THREE, "softmax"),
        ("lightgbm", {"objective": "multiclass", "num_class": 2}, TWO, "logit"),
        ("lightgbm", {"objective": "multiclassova"}, THREE, "logit"),
        ("lightgbm", {"objective": "tweedie"}, AMOUNTS, "log"),
        ("lightgbm", {"objective": "huber"}, AMOUNTS, None),
        ("xgboost", {"objective": "binary:logistic"}, TWO, "logit"),
        ("xgboost", {"objective": "multi:softprob"}, THREE, "softmax"),
        ("xgboost", {"objective": "count:poisson"}, AMOUNTS, "log"),
        ("xgboost", {"objective": "reg:logistic"}, expit(SIGNAL), "logit"),
        ("catboost", {"loss_function": "Logloss"}, TWO, "logit"),
        ("catboost", {"loss_function": "MultiClass"}, TWO, "logit"),
        ("catboost", {"loss_function": "MultiClass"}, THREE, "softmax"),
        ("catboost", {"loss_function": "Poisson"}, AMOUNTS, "log"),
    ],
)
def test_boosters_are_read_on_their_own_scale(library, loss, y, link):
    prefix, options = BOOSTERS[library]
    kind = prefix + ("Classifier" if y.dtype.kind == "i" else "Regressor")
    model = getattr(pytest.importorskip(library), kind)(**options, **loss).fit(X, y)
    assert_declares(model, link, method="tree")
    assert_declares(model, link, method="brute")


def test_generalized_linear_models_of_other_libraries():
    sm, glum = pytest.importorskip("statsmodels.api"), pytest.importorskip("glum")
    probit = sm.families.Binomial(sm.families.links.Probit())
    assert_declares(sm.GLM(AMOUNTS, X, family=sm.families.Poisson()).fit(), "log")
    assert_declares(sm.Logit(TWO, X).fit(disp=0), "logit")
    assert_declares(sm.GLM(TWO, X, family=probit).fit(), None)
    assert_declares(sm.OLS(AMOUNTS, X).fit(), None)
    model = glum.GeneralizedLinearRegressor(family="gamma", alpha=0.1)
    assert_declares(model.fit(X, AMOUNTS), "log")


def test_functions_scores_and_overridden_predictions_declare_none():
    class Capped(LogisticRegression):
        def predict_proba(self, X):
            return super().predict_proba(X).clip(0.1, 0.9)

    model = LogisticRegression().fit(X, TWO)
    assert ale(model.predict_proba, X, link="auto").link is None
    assert ale(model, X, link="auto", response_method="decision_function").link is None
    assert_declares(Capped().fit(X, TWO), None)


@pytest.mark.parametrize("n_copies", [1, 5])
@pytest.mark.parametrize("y", [TWO, THREE])
def test_certain_probabilities_are_not_clipped(y, n_copies):
    model = LogisticRegression().fit(X, y)
    model.coef_ *= 1000
    assert (model.predict_proba(X) == 0).any()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        effect = ale(model, np.tile(X, (n_copies, 1)), 0, link="auto")[0]
    slopes = np.diff(effect.values) / np.diff(effect.grid_values[0])
    assert_allclose(slopes, np.broadcast_to(model.coef_[:, :1], slopes.shape))


def test_class_scores_from_the_trees_are_those_of_the_predictions():
    model, rows = boosting().fit(X, THREE), X[:40]

    def scores(X):
        return class_scores(model.predict_proba(X))

    terms, options = [0, (1, 2)], {"link": "auto", "method": "tree"}
    found = pd_explainability(model, rows, terms, **options)
    expected = pd_explainability(scores, rows, terms)
    for term in terms:
        assert found[term].score == pytest.approx(expected[term].score)
    assert h_statistics(model, rows, **options).h2 == pytest.approx(
        h_statistics(scores, rows).h2
    )
    assert_allclose(
        ale(model, rows, [(1, 2)], **options)[1, 2].values,
        ale(scores, rows, [(1, 2)])[1, 2].values,
        atol=1e-10,
    )
    parts = explain_rows(model, rows, [0, 1], link="auto").values
    assert_allclose(parts, explain_rows(scores, rows, [0, 1]).values, atol=1e-10)


def test_the_softmax_link_of_a_function():
    slopes = np.array([[1.0, 0, -1], [0, 0, 0], [0, 0, 0]])
    effects = ale(lambda X: softmax(X @ slopes + X[:, 1:2], axis=1), X, link="softmax")
    assert effects.scale == "class score"
    assert_allclose(effects[0].importance, X[:, 0].std() * abs(slopes[0]), atol=1e-10)
    assert_allclose(effects[1].values, 0, atol=1e-10)  # it raises all classes alike


@pytest.mark.parametrize(
    "model", [LogisticRegression().fit(X, TWO), expit], ids=["two classes", "labels"]
)
def test_the_softmax_link_needs_classes(model):
    with pytest.raises(ValueError, match="three or more classes"):
        ale(model, X, link="softmax")


KEEP = {"cv": 2, "return_estimator": True, "return_indices": True}
SPLITTING = {
    "effects": lambda model, y: ale(model, X),
    "groups": lambda model, y: sa.effects_by_group(model, X, by=X[:, 0] > 0)[True],
    "folds": lambda model, y: sa.effects_by_fold(
        cross_validate(model, X, y, **KEEP), X
    )["fold 0"],
    "refits": lambda model, y: sa.refit_effects(model, X, y, n_refits=2),
    "transformer": lambda model, y: sa.ALETransformer(model).fit(X, y).effects_,
}


@pytest.mark.parametrize("explain", SPLITTING.values(), ids=SPLITTING)
@pytest.mark.parametrize(("y", "scale"), [(TWO, "log-odds"), (THREE, "class score")])
def test_by_default_a_logistic_regression_is_the_sum_of_its_curves(explain, y, scale):
    effects = explain(LogisticRegression().fit(X, y), y)
    assert effects.r2 == pytest.approx(1, abs=1e-10)
    assert scale in repr(effects).splitlines()[0]
    assert {*effects.summary()["scale"], *effects.to_frame()["scale"]} == {scale}
    assert set(effects.to_frame(units="response")["scale"]) == {"probability"}


@pytest.mark.parametrize("y", [TWO, THREE])
def test_by_default_a_logistic_regression_has_no_interactions(y):
    model = LogisticRegression().fit(X, y)
    assert h_statistics(model, X[:50]).h2 == pytest.approx(0, abs=1e-10)
    assert not sa.rank_interactions(model, X)
    parts = explain_rows(model, X, [0])
    assert_allclose(parts.with_others, 0, atol=1e-10)
    assert_allclose(parts.values[:, 0], model.coef_ * (X[0] - X.mean(axis=0)))


def test_what_judges_the_response_has_no_link_by_default():
    judges = [
        sa.compare_models,
        sa.pd_explainability,
        sa.pd_forward_selection,
        sa.PDExplainabilityDisplay.from_estimator,
        testing.assert_monotonic,
        testing.assert_no_effect,
    ]
    assert {inspect.signature(f).parameters["link"].default for f in judges} == {None}
    model = LogisticRegression().fit(X, TWO)
    assert sa.make_ale_scorer()(model, X) == ale(model, X, link=None).r2 < 0.9999
    assert sa.make_ale_scorer(link="auto")(model, X) == pytest.approx(1)


def test_a_target_is_one_of_the_class_scores():
    model, compare = boosting().fit(X, THREE), ("pd", "marginal", "ice")
    every = ale(model, X, 0, compare=compare)[0]
    for method in ("tree", "brute"):
        one = ale(model, X, 0, target=1, compare=compare, method=method)[0]
        assert_allclose(one.values, every.values[[1]], atol=1e-10)
        for name, curve in every.comparisons.items():
            assert_allclose(one.comparisons[name], curve[[1]], atol=1e-10)
    with pytest.raises(ValueError, match="scores of all classes"):
        ale(model, X, 0, target=1, compare="observed", y=THREE)


def test_models_that_declare_different_links_share_none():
    linear, tree = LogisticRegression(), DecisionTreeClassifier(random_state=0)
    folds = cross_validate(linear, X, TWO, **KEEP)
    folds["estimator"][1] = tree.fit(X, TWO)
    assert {e.link for e in sa.effects_by_fold(folds, X).values()} == {None}
    for new, link in [(tree, None), (boosting().fit(X, TWO), "logit")]:
        comparison = sa.compare_models(linear.fit(X, TWO), new, X, link="auto")
        assert {e.link for e in comparison.curves.values()} == {link}


def test_refits_that_choose_different_models_share_no_link():
    picks = []

    def by_turns(results):
        picks.append(len(picks) % 2)
        return picks[-1]

    choices = {"model": [LogisticRegression(), GaussianNB()]}
    search = GridSearchCV(
        Pipeline([("model", GaussianNB())]), choices, cv=2, refit=by_turns
    )
    effects = sa.refit_effects(search, X, TWO, n_refits=2, views=None)
    assert effects.scale == "probability"
    assert effects.mean_prediction == pytest.approx(TWO.mean(), abs=0.1)

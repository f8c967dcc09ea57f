"""Several fitted models side by side: how accurate, and how explainable."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import get_scorer

from .._ale import accumulated_local_effects
from .._data.containers import make_frame
from .._data.dataset import Dataset, read_dataset
from .._data.terms import resolve_terms
from .._docs import document
from .._explainability import pd_explainability
from .._interactions import rank_interactions
from .._model.estimators import estimator_type, split_pipeline
from .._options import check_count, warn
from .._params import (
    ALEMethod,
    ALEParams,
    Bins,
    CommonParams,
    Link,
    OneHotGroups,
    RandomState,
    ResponseMethod,
    Terms,
)
from .._results.effects import Effects
from .._results.explainabilities import Explainabilities
from .._results.tables import Columns, as_text, stack
from .._results.versions import Versioned
from . import report_figures, report_html

_COLUMNS = (
    "model",
    "score",
    "r2",
    "best_feature",
    "explainability",
    "std_error",
    "error",
)


@dataclass(eq=False, repr=False, kw_only=True)
class ModelReport(Versioned):
    """What :func:`model_report` found. It holds no model, and pickles.

    Attributes
    ----------
    names : list of str
        All the models, those that failed included.
    scores : dict of str to float
        Each model's score, if ``y`` was given and the model could be scored.
    effects, interactions : dict of str to Effects
        Each model's main effects, and its strongest pairs.
    explainabilities : dict of str to Explainabilities
        Each model's explainability by single features.
    errors : dict of str to str
        Why each failed model failed.
    notes : dict of str to list of str
        The warnings that each model gave rise to.
    scoring : str
        The name of the score.
    n_samples : int
        The number of rows.
    max_evaluations, max_samples_per_bin : int
        The budgets that were used.
    """

    names: list[str]
    scoring: str
    n_samples: int
    max_evaluations: int
    max_samples_per_bin: int | None
    _library: str
    scores: dict[str, float] = field(default_factory=dict)
    effects: dict[str, Effects] = field(default_factory=dict)
    interactions: dict[str, Effects] = field(default_factory=dict)
    explainabilities: dict[str, Explainabilities] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def summary(self) -> Any:
        """Tabulate the models.

        Returns
        -------
        frame : dataframe
            A row for each ``model``: its ``score``, the ``r2`` of its main effects,
            its ``best_feature`` with that feature's ``explainability`` and
            ``std_error``, and the ``error`` if it failed.
        """
        return make_frame(self._table(), self._library)

    def plot(self, *, ax: Any = None) -> Any:
        """Plot each model's score against how much of it can be seen.

        Parameters
        ----------
        ax : Axes, default=None
            Where to draw. ``None`` makes a new figure.

        Returns
        -------
        figure : Figure
            The figure that holds the plot.
        """
        return report_figures.draw_trade_off(self._table(), self.scoring, ax)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Render the report as one page that loads nothing from outside.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write the page to.

        Returns
        -------
        html : str
            The page.
        """
        page = report_html.page(self)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def _repr_html_(self) -> str:
        return report_html.body(self)

    def __repr__(self) -> str:
        table = {k: v for k, v in self._table().items() if k != "error" or self.errors}
        title = f"Model report on {self.n_samples:,} rows (score: {self.scoring})"
        return f"{title}\n{as_text(table, len(self.names))}"

    def _table(self) -> Columns:
        rows = []
        for name in self.names:
            row: dict[str, Any] = {
                "model": name,
                "score": self.scores.get(name),
                "error": self.errors.get(name),
            }
            if name in self.effects and not np.isnan(self.effects[name].r2):
                best = max(
                    self.explainabilities[name].values(),
                    key=lambda result: result.score,
                )
                row |= {"r2": self.effects[name].r2, "best_feature": best.name}
                row |= {"explainability": best.score, "std_error": best.std_error}
            rows.append(row)
        return stack(rows, _COLUMNS)


@document
def model_report(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Any = None,
    features: Terms = None,
    n_bins: Bins = "auto",
    max_pairs: int = 3,
    max_evaluations: int = 200_000,
    max_samples_per_bin: int | None = 200,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Any = None,
    one_hot_groups: OneHotGroups = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> ModelReport:
    """Compare fitted models on held-out rows: scores, effects and interactions.

    Nothing is fitted. A model that fails is reported as failed, with the reason, and
    the others are kept.

    Read more in the :ref:`User Guide <workflows>`.

    Parameters
    ----------
    models : estimator or dict of str to estimator
        One fitted model, or several by name. A search counts as its best estimator.
    {X}
    y : array-like, default=None
        The targets. Without them the models get no score.
    scoring : str or callable, default=None
        One scikit-learn scorer. ``None`` uses each model's ``score`` method.
    features : list of {int, str}, default=None
        The columns to report on. ``None`` means every column.
    n_bins : int or "auto", default="auto"
        The number of intervals of a main effect.
    max_pairs : int, default=3
        The most interactions to show for each model.
    max_evaluations : int, default=200_000
        The predictions that each explainability score may take.
    max_samples_per_bin : int or None, default=200
        The most rows to predict in each interval, level or cell of an effect. Main
        effects are read from boosted trees where possible, and then use every row.
    {sample_weight}
    {columns}
    {response_method}
    {auto_link}
    {running}

    Returns
    -------
    report : ModelReport
        It shows in a notebook, and :meth:`ModelReport.to_html` writes it to a file.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn_ale import model_report
    >>> X, y = make_friedman1(400, 5, random_state=0)
    >>> models = {"ridge": Ridge().fit(X[:200], y[:200])}
    >>> report = model_report(models, X[200:], y[200:])
    >>> round(report.effects["ridge"].r2, 6), len(report.interactions["ridge"])
    (1.0, 0)
    """
    common = CommonParams(
        sample_weight=sample_weight,
        feature_names=feature_names,
        categorical_features=categorical_features,
        one_hot_groups=one_hot_groups,
        response_method=response_method,
        link=link,
        n_jobs=n_jobs,
        verbose=verbose,
        random_state=random_state,
    )
    given = {
        "X": X,
        "y": y,
        "scoring": scoring,
        "features": features,
        "n_bins": n_bins,
        "max_pairs": max_pairs,
        "max_evaluations": max_evaluations,
        "max_samples_per_bin": max_samples_per_bin,
        "common": common,
        "sample_weight": sample_weight,
    }
    named = _name_models(models)
    data, given["features"] = _check_inputs(given)
    report = ModelReport(
        names=list(named),
        scoring=_name_score(scoring, named),
        n_samples=data.n_rows,
        max_evaluations=max_evaluations,
        max_samples_per_bin=max_samples_per_bin,
        _library=data.table.library,
    )
    for name, model in named.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                _examine(report, name, model, given)
            except Exception as error:
                report.errors[name] = f"{type(error).__name__}: {error}"
        report.notes[name] = list(
            dict.fromkeys(str(warning.message) for warning in caught)
        )
    return report


def _name_models(models: Any) -> dict[str, Any]:
    if isinstance(models, list | tuple) or (isinstance(models, Mapping) and not models):
        raise ValueError("models must be one fitted model, or a dict of {name: model}.")
    if not isinstance(models, Mapping):
        model = _best(models)
        return {getattr(model, "__name__", type(model).__name__): model}
    if len({str(name) for name in models}) < len(models):
        raise ValueError("Two names in models read the same. Give each model its own.")
    return {str(name): _best(model) for name, model in models.items()}


def _best(model: Any) -> Any:
    return getattr(model, "best_estimator_", model)


def _check_inputs(given: dict[str, Any]) -> tuple[Dataset, list[Any]]:
    """Raise for the caller's mistakes, which must not pass for the models' failures."""
    ALEParams(n_bins=given["n_bins"], max_samples_per_bin=given["max_samples_per_bin"])
    check_count(given["max_pairs"], "max_pairs")
    check_count(given["max_evaluations"], "max_evaluations")
    if isinstance(given["scoring"], str):
        get_scorer(given["scoring"])
    elif not (given["scoring"] is None or callable(given["scoring"])):
        raise ValueError("scoring must be one scorer: a name, a callable or None.")
    data = read_dataset(given["X"], given["common"])
    if given["y"] is not None and np.shape(given["y"])[:1] != (data.n_rows,):
        raise ValueError(
            f"y has shape {np.shape(given['y'])}, but X has {data.n_rows} rows."
        )
    return data, [
        term.single().key for term in resolve_terms(given["features"], data, 1)
    ]


def _name_score(scoring: Any, models: dict[str, Any]) -> str:
    if scoring is not None:
        return (
            scoring
            if isinstance(scoring, str)
            else getattr(scoring, "__name__", repr(scoring))
        )
    kinds = {estimator_type(model) for model in models.values()} - {None}
    return (
        {"classifier": "accuracy", "regressor": "R² on y"}.get(
            str(kinds.pop()), "score"
        )
        if len(kinds) == 1
        else "score"
    )


def _examine(report: ModelReport, name: str, model: Any, given: dict[str, Any]) -> None:
    X, features, cap = given["X"], given["features"], given["max_samples_per_bin"]
    common = vars(given["common"])
    # A forest has so many leaves that capped predictions cost less than reading it.
    method: ALEMethod = (
        "brute" if hasattr(split_pipeline(model)[1], "bootstrap") else "auto"
    )
    effects = accumulated_local_effects(
        model,
        X,
        features,
        n_bins=given["n_bins"],
        method=method,
        max_samples_per_bin=cap,
        **common,
    )
    if given["y"] is not None:
        _score(report, name, model, given)
    shown = pd_explainability(
        model, X, features, max_evaluations=given["max_evaluations"], **common
    )
    if len(features) > 1:
        report.interactions[name] = rank_interactions(
            model,
            X,
            candidates=features,
            max_pairs=given["max_pairs"],
            max_samples_per_bin=cap,
            **common,
        )
    report.effects[name], report.explainabilities[name] = effects, shown


def _score(report: ModelReport, name: str, model: Any, given: dict[str, Any]) -> None:
    scoring, weights = given["scoring"], given["sample_weight"]
    extra = {} if weights is None else {"sample_weight": weights}
    try:
        score = model.score if scoring is None else partial(get_scorer(scoring), model)
        report.scores[name] = float(score(given["X"], given["y"], **extra))
    except Exception as error:  # its effects are still worth having
        warn(f"It has no score, because of {type(error).__name__}: {error}")

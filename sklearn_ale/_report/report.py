"""Several fitted models side by side: what they do, and how much of it can be seen."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from .._ale.plan import read_references
from .._base import api
from .._base.checks import check_count
from .._base.params import ALEParams, CommonParams, call_with
from .._base.stats import Array, weighted_rows
from .._data.containers import check_length, make_frame, take_rows
from .._data.dataset import Dataset, read_dataset
from .._data.terms import resolve_columns
from .._model.columns import with_declared_levels
from .._results.tables import stack
from .content import DEFAULT_TITLE, ReportContent
from .examine import Examiner
from .findings import find
from .measures import Scoring, check_scoring
from .page import draw_trade_off, render

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_AUTOMATIC_CAP = 200  # rows a bin, whose mean is then good to a few percent


class ModelReport(ReportContent):
    """What :func:`model_report` found. It holds no model and no row, and can be stored.

    Its results lack their arrays by row, and :ref:`rare values <what_holds_rows>`.

    Attributes
    ----------
    findings : list of Finding
        What the report states, in order: at most twelve.
    names : list of str
        All the models, those that failed included.
    title : str
        The page's heading.
    labels : dict of str to str
        The text that the page shows for a column's name.
    views : list of views
        The views under which every model was explained.
    scores : dict of str to float
        Each model's score, if ``y`` was given and the model could be scored.
    effects, interactions : dict of str to Effects
        Each model's main effects, and its strongest pairs, under its link.
        Their ``scale`` names it.
    explainabilities : dict of str to Explainabilities
        Each model's explainability by single features, on that scale.
    h_statistics : dict of str to HStatistics
        Each model's main and total importances, on that scale.
    regions : dict of str to RegionalEffects
        The rows in which each model's features act differently, on that scale.
    error_segments : dict of str to Segments
        With ``y``, the rows in which each model errs: the segments of actual less
        predicted. Of several outputs, they are of the one that varies most.
    comparisons : dict of (str, str) to ModelComparison
        Each model against the first whose outputs are of the same kind, by the names
        of that first one and its own.
    errors : dict of str to str
        Why each failed model failed.
    notes : dict of str to list of str
        The warnings that each model gave rise to.
    scoring : str
        The name of the metric by which all models were scored.
    n_samples : int
        The number of rows, those of zero weight included.
    n_search_rows : int or None
        The size of the random sample of a large table that ``interactions``,
        ``h_statistics`` and ``regions`` are computed on; ``None`` if on all rows.
    max_evaluations, max_samples_per_bin : int
        The budgets that were used.

    See Also
    --------
    model_report : The function that returns it.

    Examples
    --------
    >>> from sklearn_ale import model_report
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> model_report({"sum": lambda X: [2 * a + b for a, b in X]}, X)
    Model report on 20 rows
    <BLANKLINE>
    What matters most
    - The model relies most on x0 (80%) and x1 (20%).
    - Changing x0 from 0 to 1 raises the prediction by 2.
    ...
    """

    def summary(self) -> Any:
        """Tabulate the models.

        Returns
        -------
        frame : dataframe
            A row for each ``model``: its ``score``, the ``r2`` of its ``effects``,
            its ``best_feature`` with that feature's ``explainability`` and
            ``std_error``, the ``scale`` that those are on, and the ``error`` if it
            failed.
        """
        return make_frame(self._summary(), self._library)

    def plot(self, *, ax: "Axes | None" = None) -> "FigureBase":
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
        return draw_trade_off(self._summary(), self.scoring, ax)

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
        page = render(self, is_whole_page=True)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def _summary(self) -> dict[str, Array]:
        """Return the columns of ``summary()``, with a row for each model."""
        rows = []
        for name in self.names:
            row: dict[str, Any] = {"model": name, "score": self.scores.get(name)}
            if name in self._measures:
                best = max(self.explainabilities[name].values(), key=lambda r: r.score)
                row |= {"r2": self.effects[name].r2, "scale": self.effects[name].scale}
                row |= {"explainability": best.score, "std_error": best.std_error}
                row["best_feature"] = best.name
            rows.append(row | {"error": self.errors.get(name)})
        names = ["model", "score", "r2", "best_feature", "explainability", "std_error"]
        return stack(rows, [*names, "scale", "error"])

    def _repr_html_(self) -> str:
        return render(self, is_whole_page=False)

    def __repr__(self) -> str:
        lines = [f"{self.title} on {self.n_samples:,} rows"]
        for section, findings in groupby(self.findings, lambda found: found.section):
            lines += ["", section, *(f"- {finding.text}" for finding in findings)]
        notes = [f"- {name}: {n}" for name, own in self.notes.items() for n in own]
        return "\n".join(lines + ["", "Notes", *notes] * bool(notes))


@api.document
def model_report(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    scoring: Scoring = None,
    features: api.Terms = None,
    title: str = DEFAULT_TITLE,
    labels: Mapping[api.ColumnKey, str] | None = None,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    reference: api.Reference = None,
    max_pairs: int = 3,
    max_evaluations: int = 200_000,
    max_samples_per_bin: int | Literal["auto"] | None = "auto",
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
) -> ModelReport:
    """Report what fitted models do, for a reader who has never heard of ALE.

    The page opens with at most twelve findings: how well the model predicts, what
    matters most, where it is wrong and what changed. Figures and tables follow.
    Nothing is fitted, so give it held-out rows. A model that fails is reported as
    failed, with the reason, and the others are kept.

    Read more in the :ref:`User Guide <report>`.

    Parameters
    ----------
    models : estimator or dict of str to estimator
        One fitted model, or several by name. A search counts as its best estimator.
        Of several, the findings are about the last, and set it against the first.
    {X}
    y : array-like, default=None
        The targets. With them the models get a score, and the report says where each
        is wrong.
    scoring : str or callable, default=None
        One scikit-learn scorer, for ``scores``. ``None`` is the AUC of a classifier,
        and the R² of any other model.
    features : list of {int, str}, default=None
        The columns to report on. ``None`` means every column.
    title : str, default="Model report"
        The page's heading.
    labels : dict, default=None
        Maps a column to the text that the page shows for it.
    n_bins : int or "auto", default="auto"
        The number of intervals of a main effect.
    {window}
    {reference}
    max_pairs : int, default=3
        The most interactions to show for each model.
    max_evaluations : int, default=200_000
        The predictions that each feature's explainability, and its H statistics,
        may take. Where only the features of views need sampling, as with boosted
        trees, it is at most 10,000.
    max_samples_per_bin : int, "auto" or None, default="auto"
        The most rows to predict in each interval, level or cell of an effect. Main
        effects that are read from boosted trees are not capped. ``"auto"`` is 200
        and, beyond 8,000 rows, also finds the pairs, H statistics and regions on a
        random sample of 4,000. ``None`` uses every row for everything.
    {sample_weight}
    {columns}
    views : list of views, "auto" or None, default="auto"
        ``"auto"`` explains related, cyclic and one-hot columns together, by the views
        of :func:`suggest_views` that suit all the models, and the report says so.
        ``None`` keeps single columns. See :ref:`views`.
    {target}
    {response_method}
    link : {"auto", "logit", "softmax", "log"} or None, default="auto"
        The scale of the effects and interactions. ``"auto"`` is the :ref:`link that
        each model declares <links>`. Sizes are in the response's own units.
    {running}

    Returns
    -------
    report : ModelReport
        It shows in a notebook, and :meth:`ModelReport.to_html` writes it to a file.

    See Also
    --------
    EffectsCollection : Compare results in a table of your own.
    make_ale_scorer : Choose a model by how much of it can be seen.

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
    common = call_with(CommonParams, locals())
    check_count(max_samples_per_bin, "max_samples_per_bin", also=["auto", None])
    check_count(max_pairs, "max_pairs")
    check_count(max_evaluations, "max_evaluations")
    check_scoring(scoring)
    cap = _AUTOMATIC_CAP if max_samples_per_bin == "auto" else max_samples_per_bin
    ale = call_with(ALEParams, locals() | {"max_samples_per_bin": cap})
    named = _name_models(models)
    data = with_declared_levels(named.values(), read_dataset(X, common))
    # The caller's mistakes are raised here, lest they pass for the models' failures.
    check_length(y, data.n_rows)
    terms = resolve_columns(features, data, "features")
    read_references(reference, data, ())
    report = ModelReport(
        names=list(named),
        title=str(title),
        labels=_read_labels(labels, data),
        scoring=getattr(scoring, "__name__", str(scoring or "score")),
        n_samples=data.n_rows,
        max_evaluations=max_evaluations,
        max_samples_per_bin=cap,
        _library=data.table.library,
        _is_weighted=sample_weight is not None,
        _y_name=y.name if isinstance(getattr(y, "name", None), str) else None,
    )
    y = take_rows(y, weighted_rows(data.n_rows, data.weights))
    if (rows := data.counted_rows) is not None:  # so that no model ever sees the others
        data = data.subset(rows)
    is_automatic = max_samples_per_bin == "auto"
    examiner = Examiner(report, data, y, scoring, max_pairs, is_automatic, ale, common)
    examiner.run(named, terms)
    report.findings = find(report)
    return report


def _name_models(models: Any) -> dict[str, Any]:
    """Return the models by name, each search as its best estimator."""
    if isinstance(models, list | tuple) or (isinstance(models, Mapping) and not models):
        raise ValueError("models must be one fitted model, or a dict of {name: model}.")
    if not isinstance(models, Mapping):
        model = getattr(models, "best_estimator_", models)
        return {getattr(model, "__name__", type(model).__name__): model}
    if len({str(name) for name in models}) < len(models):
        raise ValueError("Two names in models read the same. Give each model its own.")
    return {str(name): getattr(m, "best_estimator_", m) for name, m in models.items()}


def _read_labels(labels: Mapping[Any, str] | None, data: Dataset) -> dict[str, str]:
    """Return the caller's labels by the name of their column or feature."""
    if not isinstance(labels, Mapping | None):
        raise TypeError("labels must be a dict of {column: text}.")
    found = {}
    for key, text in (labels or {}).items():
        data.schema.find(key, "labels")
        found[key if isinstance(key, str) else data.schema.names[key]] = str(text)
    return found

"""How much of a model is interaction, for which features and which pairs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._ale.view_choice import with_related_views
from .._base.docs import documenter
from .._base.params import (
    ColumnKey,
    Columns,
    CommonParams,
    Link,
    PDMethod,
    PDParams,
    RandomState,
    ResponseMethod,
    Target,
    Terms,
    Views,
    call_with,
)
from .._base.stats import Array
from .._data.dataset import Dataset
from .._data.features import AxisMeaning
from .._data.terms import Term, features_of, resolve_terms
from .._run.start import Run, start_run
from .dependence import Variances, std_error
from .explainability import PDCall, prepare_pd
from .h_result import HPair, HPairs, HStatistics, HTerm
from .methods import ChosenRows, choose_rows, dependences

# A whole call for H statistics: the terms, the model as a whole, then the pairs.


Pair = tuple[Term, Term]

_TOP_TERMS = 5  # whose ten pairs "auto" takes when all of them would cost too much
_CHEAP_PAIRS = 10  # in units of `max_evaluations`: what those ten may cost anyway
_TREE_COST = 1  # of a pair on one row, in predictions


def read_pairs(pairs: Any, terms: Sequence[Term], data: Dataset) -> list[Pair] | None:
    """Return the pairs of terms that the ``pairs`` argument lists; None for "auto"."""
    if pairs is None:
        return []
    if isinstance(pairs, str) and pairs in ("auto", "all"):
        return _all_pairs(terms) if pairs == "all" else None
    items = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        raise ValueError(
            "pairs must be 'auto', 'all', None or a list of pairs of terms, such as "
            f"[('a', 'b'), ('a', ('c', 'd'))]; got {pairs!r}."
        )
    found: dict[frozenset[frozenset[int]], Pair] = {}
    for item in items:
        first, second = (resolve_terms([term], data, None, "pairs")[0] for term in item)
        if _columns(first) & _columns(second):
            raise ValueError(
                f"The two terms of {item!r} in pairs share a column. Pair terms that "
                "have none in common."
            )
        found.setdefault(frozenset(map(_columns, (first, second))), (first, second))
    return list(found.values())


def _columns(term: Term) -> frozenset[int]:
    return frozenset(term.features)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Return the terms with each set of columns once, however it was spelt."""
    found: dict[frozenset[int], Term] = {}
    for term in terms:
        found.setdefault(_columns(term), term)
    return list(found.values())


def _all_pairs(terms: Sequence[Term]) -> list[Pair]:
    """Return every pair of the terms that have no column in common."""
    pairs = combinations(_distinct(terms), 2)
    return [(a, b) for a, b in pairs if not _columns(a) & _columns(b)]


def compute_h_statistics(call: PDCall, pairs: list[Pair] | None) -> HStatistics:
    """Return the statistics of the call's terms, and of ``pairs``; None is "auto"."""
    counted = call.inputs.data.counted_rows
    (inputs,) = with_related_views([call.inputs], call.params)
    inputs, params = inputs.on_rows(counted), call.params
    columns = [Term(f.key, (i,)) for i, f in enumerate(inputs.data.schema.features)]
    with start_run(inputs, call.terms, params.method) as run:
        rows_for = partial(choose_rows, run, params=params, seed=inputs.seed)
        measure = _Measure(run, rows_for(_distinct([*call.terms, *columns])))
        measure.warn_of_constants([] if call.all_features else call.terms)
        terms = measure.terms(call.terms)
        if pairs is None:
            pairs = _auto_pairs(terms, measure.rows, params.max_evaluations, rows_for)
        of_pairs = measure
        if measure.rows.method == "tree":  # which may serve single features only
            rows = rows_for(_sets_of(pairs))
            of_pairs = measure if rows.method == "tree" else _Measure(run, rows)
        return HStatistics(
            _terms={term.key: statistics for term, statistics in terms.items()},
            **_statistics(h2=measure.overall(columns)),
            pairs=HPairs(_terms=of_pairs.pairs(pairs), **of_pairs.fields(counted)),
            **measure.fields(counted),
        )


def _statistics(**found: Array) -> dict[str, Any]:
    """Return a result's fields for statistics of weightings × (1 + outputs).

    Each gives its pooled value, its standard error, and their entries in ``by_output``.
    """
    values = {name: statistic[0] for name, statistic in found.items()}
    values |= {f"{name}_std": std_error(statistic) for name, statistic in found.items()}
    pooled = {name: float(value[0]) for name, value in values.items()}
    return pooled | {"by_output": {name: value[1:] for name, value in values.items()}}


def _sets_of(pairs: Sequence[Pair]) -> list[Term]:
    """Return the sets whose dependence the pairs need: each term, and each union."""
    return _distinct(term for a, b in pairs for term in (a, b, a.paired(b)))


def _auto_pairs(
    terms: dict[Term, HTerm],
    rows: ChosenRows,
    budget: int,
    rows_for: Callable[[Sequence[Term]], ChosenRows],
) -> list[Pair]:
    """Return the pairs of all terms that interact if cheap, else of the top five."""
    active = _distinct(term for term, found in terms.items() if found.h2 > 0)
    top = sorted(active, key=lambda term: -terms[term].h2)[:_TOP_TERMS]
    few = _all_pairs([term for term in active if term in top])
    if rows.method == "tree":
        rows = rows_for(_sets_of(few[:1]))
    n_rows, n_pairs = len(rows.positions), len(active) * (len(active) - 1) // 2
    cost = n_rows * (_TREE_COST if rows.method == "tree" else n_rows)
    return _all_pairs(active) if n_pairs * cost <= _CHEAP_PAIRS * budget else few


class _Measure:
    """Computes the statistics of one run, and each term's dependence once."""

    def __init__(self, run: Run, rows: ChosenRows) -> None:
        self.run, self.rows, self.data = run, rows, run.predictor.data
        self.response = run.predictor.baseline[:, rows.positions]
        self.variances = Variances(
            self.response, rows.weights, run.predictor.typical_rounding
        )
        self._known: dict[frozenset[int], Array] = {}  # weightings × outputs × rows

    def warn_of_constants(self, terms: Sequence[Term]) -> None:
        if not self.variances.total[0, 0]:
            where = "the sample" if self.rows.method == "sample" else "X"
            self.run.warnings.append(
                f"The response is constant on {where}, so its shares are all 0."
            )
        self.run.warnings.extend(
            f"{self.data.label(feature)!r} is constant or wholly missing, so its "
            "statistics are 0."
            for feature in features_of(terms)
            if self.data.is_constant(feature)
        )

    def terms(self, terms: Sequence[Term]) -> dict[Term, HTerm]:
        """Return each term's statistics."""
        found, share = {}, self.variances.share
        computed = dependences(self.run, self.rows, terms, "Terms", rest=True)
        for term, (on_set, on_rest) in zip(terms, computed, strict=True):
            assert on_rest is not None
            self._known[_columns(term)], lost = on_set, self.response - on_rest
            found[term] = HTerm(
                features=self._names(term),
                _meanings=self._meanings(term),
                **_statistics(
                    h2=share(lost - on_set),
                    main_importance=share(on_set),
                    total_importance=share(lost),
                ),
            )
        return found

    def overall(self, columns: Sequence[Term]) -> Array:
        """Return the share that all main effects leave: weightings × (1 + outputs)."""
        residual = np.repeat(self.response[None], len(self.rows.weights), axis=0)
        unknown = []
        for term in columns:
            if (known := self._known.get(_columns(term))) is not None:
                residual -= known
            elif not self.data.is_constant(term.features[0]):
                unknown.append(term)
        for found in dependences(
            self.run, self.rows, unknown, "Other columns", rest=False
        ):
            residual -= found.on_set
        return self.variances.share(residual)

    def pairs(self, pairs: Sequence[Pair]) -> dict[Any, HPair]:
        """Return each pair's statistics by its key, strongest first."""
        new = _distinct(t for p in pairs for t in p if _columns(t) not in self._known)
        computed = dependences(self.run, self.rows, new, "Terms", rest=False)
        self._known |= {
            _columns(term): both.on_set
            for term, both in zip(new, computed, strict=True)
        }
        joint = [a.paired(b) for a, b in pairs]
        computed = dependences(self.run, self.rows, joint, "Pairs", rest=False)
        found = {}
        for (a, b), both in zip(pairs, computed, strict=True):
            h2, strength = self.variances.pair(
                both.on_set, self._known[_columns(a)], self._known[_columns(b)]
            )
            found[a.key, b.key] = HPair(
                features=(self._names(a), self._names(b)),
                _meanings=(self._meanings(a), self._meanings(b)),
                **_statistics(strength=strength, h2=h2),
            )
        return dict(sorted(found.items(), key=lambda item: -item[1].strength))

    def fields(self, counted: Array | None) -> dict[str, Any]:
        """Return a result's common fields. ``counted`` are the run's rows in ``X``."""
        positions, weights, method = self.rows
        in_table = positions if counted is None else counted[positions]
        is_sample = method == "sample"
        return self.run.result_fields() | {
            "method": method,
            "n_samples": len(positions),
            "n_rows": self.data.n_rows,
            "sampled_rows": in_table if is_sample else None,
            "sampled_weights": weights[0] * self.data.weight_unit
            if is_sample
            else None,
        }

    def _names(self, term: Term) -> tuple[str, ...]:
        return tuple(map(self.data.name, term.features))

    def _meanings(self, term: Term) -> tuple[AxisMeaning, ...]:
        return tuple(self.data.schema.features[f].meaning for f in term.features)


Pairs = (
    Literal["auto", "all"] | Iterable[Sequence[ColumnKey | Sequence[ColumnKey]]] | None
)

_MIN_EVALUATIONS = 4  # a sample of one row has no variance

H_PARAMETERS = {
    "h_options": """\
features : list of {int, str, tuple}, default=None
    The terms: columns, or tuples of columns that act as one. An integer is a
    position and a string a name. A lone column stands for a list of one, and
    ``None`` for every column. The overall ``h2`` always uses every column.
pairs : {"auto", "all"}, list of pairs of terms or None, default="auto"
    ``"auto"`` takes all pairs of the terms that interact where that is cheap, and
    otherwise those of the five terms with the largest ``h2``.
method : {"auto", "tree", "brute", "sample"}, default="auto"
    ``"tree"`` is exact on every row, from a tree model's structure. ``"brute"``
    is too, and takes up to ``n_samples ** 2`` predictions a column, term and
    pair. ``"sample"`` does the same on ``sqrt(max_evaluations)`` rows, drawn by
    weight and so as to take in rare ones, and gives standard errors. ``"auto"``
    takes the first of those that applies and stays within ``max_evaluations``.
max_evaluations : int, default=250_000
    The predictions that ``"auto"`` and ``"sample"`` may spend on each column,
    term and pair.""",
    "target": """\
target : label, str or int, default=None
    The one class or output to measure, by its name or position. ``None`` is the
    second of two classes, and else pools the outputs, so that those of large
    variance count most, and gives each one's figures in ``by_output``.""",
}


@documenter(H_PARAMETERS)
def h_statistics(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
    pairs: Pairs = "auto",
    method: PDMethod = "auto",
    max_evaluations: int = 250_000,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> HStatistics:
    """Measure how much of a model is interaction, and each feature's total importance.

    These are Friedman and Popescu's H statistics: for the model as a whole, for each
    feature against all others, and for pairs. They rest on partial dependence, so
    they ask the model about rows that may not exist, and can exceed 1 where features
    are strongly correlated. Give such features as one tuple.

    Read more in the :ref:`User Guide <h_statistics>`.

    Parameters
    ----------
    {estimator}
    {X}
    {h_options}
    {sample_weight}
    {columns}
    {views}
    {target}
    {response_method}
    {link}
    {running}

    Returns
    -------
    statistics : HStatistics
        Maps each term, as written in ``features``, to its :class:`HTerm`. It also
        has the overall ``h2``, and the ``pairs``.

    See Also
    --------
    HStatisticsDisplay.from_estimator : Compute and plot the statistics.
    find_regions : Find the rows in which a feature acts differently.
    rank_interactions : The strongest pairs as ALE surfaces.

    References
    ----------
    J. H. Friedman and B. E. Popescu (2008), "Predictive learning via rule ensembles",
    Annals of Applied Statistics 2(3).

    Examples
    --------
    >>> from itertools import product
    >>> import numpy as np
    >>> from sklearn_ale import h_statistics
    >>> X = np.array(list(product([-1, 1], repeat=3)))
    >>> h_statistics(lambda X: 2 * X[:, 0] * X[:, 1] + X[:, 2], X)
    H statistics of the prediction (h2 = 0.800)
    term  total_importance  main_importance   h2
    x0                 0.8                0  0.8
    x1                 0.8                0  0.8
    x2                 0.2              0.2    0
    Interactions of pairs on the prediction
    term     strength  h2
    x0 × x1         2   1
    """
    params = PDParams(method=method, max_evaluations=max_evaluations)
    if max_evaluations < _MIN_EVALUATIONS:
        raise ValueError(
            f"max_evaluations must be at least {_MIN_EVALUATIONS}, for a sample of two "
            f"rows; got {max_evaluations}."
        )
    common = call_with(CommonParams, locals())
    call = prepare_pd(estimator, X, features, params, common)
    wanted = read_pairs(pairs, call.terms, call.inputs.data)
    return compute_h_statistics(call, wanted)

"""How much of a model is interaction, for which features and which pairs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, combinations, compress
from math import comb, isqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base import api
from .._base.params import CommonParams, PDParams, call_with
from .._base.stats import Array, count_distinct, ratio
from .._data.dataset import Dataset
from .._data.row_sample import random_keys, sample_rows
from .._data.terms import Term, resolve_terms
from .._run.start import Run
from .call import PDCall, by_components, by_plan, plan_terms, prepare_pd, term_fields
from .dependence import Dependence, Wanted, variance_by_weighting, with_replicates
from .h_result import HPair, HPairs, HStatistics, HTerm

Pair = tuple[Term, Term]
Pairs = (
    Literal["auto", "all"]
    | Iterable[Sequence[api.ColumnKey | Sequence[api.ColumnKey]]]
    | None
)

_MIN_EVALUATIONS = 4  # a sample of one row has no variance
_TOP_TERMS = 5  # whose ten pairs "auto" takes when all of them would cost too much
_CHEAP_PAIRS = 10  # in units of `max_evaluations`: what those ten may cost anyway


def _read_pairs(pairs: Any, terms: Sequence[Term], data: Dataset) -> list[Pair] | None:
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
    with call.start(None, "its statistics are 0") as run:
        measures = _Measures(run, call.params.max_evaluations)
        features = run.inputs.data.schema.features
        columns = [Term(feature.key, (i,)) for i, feature in enumerate(features)]
        *_, whole = measures.share(_distinct([*call.terms, *columns]))
        if not whole.total[0, 0]:
            where = "the sample" if whole.method == "sample" else "X"
            run.warnings.append(
                f"The response is constant on {where}, so its shares are all 0."
            )
        shares = measures.share(call.terms).items()
        found = dict(chain(*(measure.terms(own) for measure, own in shares)))
        terms = {term: found[term] for term in call.terms}
        pairs = _auto_pairs(terms, measures) if pairs is None else pairs
        return HStatistics(
            _terms={term.key: terms[term] for term in terms},
            **_statistics(whole.total, h2=_beyond(columns, measures, whole)),
            pairs=_of_pairs(pairs, measures, whole),
            **whole.fields(),
        )


def _statistics(whole: Array, **variances: Array) -> dict[str, Any]:
    """Return a result's fields for variances, all of weightings × (1 + outputs).

    Every statistic takes this step. A ``strength`` is its variance's root, and any
    other is its share of ``whole``, or 0 if that is. Each gives its pooled value, its
    standard deviation over any replicates, and their entries in ``by_output``.
    """
    values, errors = {}, {}
    for name, variance in variances.items():
        scaled = np.sqrt(variance) if name == "strength" else ratio(variance, whole)
        spread = scaled[1:].std(axis=0, ddof=1) if len(scaled) > 1 else 0 * scaled[0]
        values[name], errors[f"{name}_std"] = scaled[0], spread
    values |= errors
    pooled = {name: float(value[0]) for name, value in values.items()}
    return pooled | {"by_output": {name: value[1:] for name, value in values.items()}}


def _beyond(columns: list[Term], measures: "_Measures", whole: "_Measure") -> Array:
    """Return the variance that all main effects leave, at the rows of ``whole``."""
    if whole.method == "additive":
        return 0 * whole.total
    residual = np.repeat(whole.response, len(whole.weights), axis=0)
    for measure, own in measures.share(columns).items():
        varying = (term for term in own if not whole.data.is_constant(*term.features))
        for _, values in measure.each(varying, "Other columns"):
            residual -= values if measure is whole else values[..., whole.rows]
    return whole.variance(residual)


def _auto_pairs(terms: dict[Term, HTerm], measures: "_Measures") -> list[Pair]:
    """Return the pairs of all terms that interact if cheap, else of the top five."""
    active = _distinct(term for term, found in terms.items() if found.h2 > 0)
    if len(active) <= _TOP_TERMS:
        return _all_pairs(active)
    top = sorted(active, key=lambda term: -terms[term].h2)[:_TOP_TERMS]
    few = _all_pairs([term for term in active if term in top])
    *_, measure = measures.share([*active, *(a.paired(b) for a, b in few[:1])])
    # By the trees, a pair on one row costs about as much as one prediction.
    cost = len(measure.rows) ** (1 if measure.method == "tree" else 2)
    is_cheap = comb(len(active), 2) * cost <= _CHEAP_PAIRS * measures.limit
    return _all_pairs(active) if is_cheap else few


def _of_pairs(pairs: list[Pair], measures: "_Measures", whole: "_Measure") -> HPairs:
    """Return the pairs' statistics, strongest first, and in a tie as given.

    Their method and rows are those of ``whole``, unless some pair needs predictions.
    """
    found: dict[Any, HPair] = {}
    joints = {a.paired(b): (a, b) for a, b in pairs}
    for measure, own in measures.share(list(joints)).items():
        found |= measure.pairs({joint: joints[joint] for joint in own})
        whole = measure if measure.method in ("brute", "sample") else whole
    ranked = sorted((t.key for t in joints), key=lambda key: -found[key].strength)
    return HPairs(_terms={key: found[key] for key in ranked}, **whole.fields())


class _Measures:
    """Gives each set of features its measure: by trees, components or predictions."""

    def __init__(self, run: Run, limit: int) -> None:
        self.run, self.limit = run, limit
        self._by = cache(partial(_Measure, run, limit))

    def share(self, sets: Sequence[Term]) -> dict["_Measure", list[Term]]:
        """Return each measure's sets. Any measure by predictions comes last."""
        methods = self._methods(sets)
        return {
            self._by(method): list(compress(sets, (m == method for m in methods)))
            for method in ("tree", "additive", "brute", "sample")
            if method in methods
        }

    def _methods(self, sets: Sequence[Term]) -> list[str]:
        """Return each set's method. Predictions take all rows if the limit allows."""
        run, data, limit = self.run, self.run.inputs.data, self.limit
        n_rows = data.n_rows
        if run.method == "auto" and n_rows**2 > limit:
            n_rows = count_distinct(data.row_fingerprints)
        other = "brute" if run.method == "brute" or n_rows**2 <= limit else "sample"
        if run.has_trees or run.method == "tree":
            plan = plan_terms(run, sets, lambda _: data.n_rows**2, limit, limit)
            return ["tree" if c.method == "tree" else other for c in plan.choices]
        budget = limit * len(data.schema.features) if other == "sample" else 0
        components = run.inputs.components(budget) if run.method == "auto" else None
        adds_up = components is not None and components.link == run.inputs.link
        plain = "additive" if adds_up else other
        return [other if any(map(data.is_viewed, t.features)) else plain for t in sets]


class _Measure:
    """Computes statistics by one method, and each term's dependence once.

    The ``rows`` are all of them, or a sample. Their ``weights`` are weightings × rows.
    """

    def __init__(self, run: Run, limit: int, method: str) -> None:
        self.run, self.method = run, method
        self.data = data = run.predictor.data
        baseline, seed = run.predictor.baseline, run.inputs.seed
        if method == "sample":
            size = isqrt(limit)
            self.rows, weights, chances = sample_rows(data, baseline, size, seed)
            signs = random_keys(data, seed, "signs")[self.rows]
            self.weights = with_replicates(weights / data.weight_unit, chances, signs)
        else:
            self.rows, self.weights = np.arange(data.n_rows), data.row_weights[None]
        self.response = baseline[:, self.rows][None]
        self.total = self.variance(self.response)
        self._known: dict[frozenset[int], Array] = {}  # weightings × outputs × rows

    def terms(self, terms: Sequence[Term]) -> Iterator[tuple[Term, HTerm]]:
        """Yield each term with its statistics."""
        for term, found in self._dependences(terms, "Terms", with_rest=True):
            own = self._known[_columns(term)] = found.values
            # What a model that adds up loses without a term is that term's own part.
            lost = own if found.on_rest is None else self.response - found.on_rest
            statistics = _statistics(
                self.total,
                h2=self.variance(lost - own),
                main_importance=self.variance(own),
                total_importance=self.variance(lost),
            )
            yield term, HTerm(**term_fields(self.data, term), **statistics)

    def each(self, terms: Iterable[Term], label: str) -> Iterator[tuple[Any, Array]]:
        """Yield each term's columns and dependence, the known ones first."""
        sets = {_columns(term): term for term in terms}
        yield from ((own, self._known[own]) for own in sets if own in self._known)
        new = [term for own, term in sets.items() if own not in self._known]
        yield from ((_columns(t), d.values) for t, d in self._dependences(new, label))

    def pairs(self, pairs: Mapping[Term, Pair]) -> Iterator[tuple[Hashable, HPair]]:
        """Yield each pair's key and statistics. Each is under its joint term.

        The interaction is the partial dependence on both terms, less those on each.
        """
        alone = dict(self.each(chain(*pairs.values()), "Terms"))
        for joint, found in self._dependences(list(pairs), "Pairs"):
            a, b = pairs[joint]
            own = self.variance(found.values - alone[_columns(a)] - alone[_columns(b)])
            statistics = _statistics(self.variance(found.values), strength=own, h2=own)
            first, second = term_fields(self.data, a), term_fields(self.data, b)
            names: Any = {name: (first[name], second[name]) for name in first}
            yield joint.key, HPair(**names, **statistics)

    def fields(self) -> dict[str, Any]:
        """Return the fields that a result shares with its pairs."""
        is_sample = self.method == "sample"
        weights = self.weights[0] * self.data.weight_unit
        return self.run.result_fields() | {
            "method": self.method,
            "n_samples": len(self.rows),
            "n_rows": self.data.n_rows,
            "sampled_rows": self.run.inputs.in_X(self.rows) if is_sample else None,
            "sampled_weights": weights if is_sample else None,
        }

    def variance(self, values: Array) -> Array:
        """Return a function's variance over the rows: weightings × (1 + outputs)."""
        rounding = self.run.predictor.typical_rounding
        return variance_by_weighting(values, self.weights, rounding)

    def _dependences(
        self, terms: Sequence[Term], label: str, *, with_rest: bool = False
    ) -> Iterator[tuple[Term, Dependence]]:
        """Yield each term with its dependence, which is exact on the measure's rows."""
        run, cost = self.run, len(self.rows) ** 2
        if self.method == "additive":
            return ((term, by_components(run.inputs, term)) for term in terms)
        plan = plan_terms(run, terms, lambda _: cost, cost, cost, self.method)
        wanted = Wanted(self.rows, self.weights, with_rest)
        return by_plan(run, terms, plan, wanted, label)


@api.document
def h_statistics(
    estimator: Any,
    X: Any,
    features: api.Terms = None,
    *,
    pairs: Pairs = "auto",
    method: api.PDMethod = "auto",
    max_evaluations: int = 250_000,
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
        It is also exact for a model that adds up, from its components.
    max_evaluations : int, default=250_000
        The predictions that ``"auto"`` and ``"sample"`` may spend on each column,
        term and pair.
    {sample_weight}
    {columns}
    {views}
    target : label, str or int, default=None
        The one class or output to measure, by its name or position. ``None`` is the
        second of two classes, and else pools the outputs, so that those of large
        variance count most, and gives each one's figures in ``by_output``.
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
    params, common = call_with(PDParams, locals()), call_with(CommonParams, locals())
    if max_evaluations < _MIN_EVALUATIONS:
        raise ValueError(
            f"max_evaluations must be at least {_MIN_EVALUATIONS}, for a sample of two "
            f"rows; got {max_evaluations}."
        )
    call = prepare_pd(estimator, X, features, params, common)
    return compute_h_statistics(call, _read_pairs(pairs, call.terms, call.inputs.data))

"""How much of a model is interaction, for which features and which pairs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from math import comb, isqrt
from typing import Any, Literal, TypeVar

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
from .._base.stats import Array, count_distinct, ratio
from .._data.dataset import Dataset
from .._data.row_sample import random_keys, sample_rows
from .._data.terms import Term, describe, resolve_terms
from .._model.predictor import Predictor, computing
from .._run.planning import Plan
from .._run.start import Run, start_run
from .._trees.tree_backend import TreeBackend
from .dependence import Wanted, variance_by_weighting, with_replicates
from .explainability import (
    SETS_A_PASS,
    PDCall,
    dependence_by_components,
    dependence_by_predictions,
    prepare_pd,
)
from .h_result import HPair, HPairs, HStatistics, HTerm

_T = TypeVar("_T")
Pair = tuple[Term, Term]
Pairs = (
    Literal["auto", "all"] | Iterable[Sequence[ColumnKey | Sequence[ColumnKey]]] | None
)

_MIN_EVALUATIONS = 4  # a sample of one row has no variance
_TOP_TERMS = 5  # whose ten pairs "auto" takes when all of them would cost too much
_CHEAP_PAIRS = 10  # in units of `max_evaluations`: what those ten may cost anyway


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
    (inputs,) = with_related_views([call.inputs], call.params)
    inputs = inputs.on_rows(inputs.data.counted_rows)
    columns = [Term(f.key, (i,)) for i, f in enumerate(inputs.data.schema.features)]
    with start_run(inputs, call.terms, call.params.method) as run:
        measures = _Measures(run, call)
        measure = measures.of([*call.terms, *columns])
        if not measure.total[0, 0]:
            where = "the sample" if measure.method == "sample" else "X"
            run.warnings.append(
                f"The response is constant on {where}, so its shares are all 0."
            )
        call.warn_of_constants(run, "its statistics are 0")
        terms = measures.terms(call.terms)
        pairs = _auto_pairs(terms, measures) if pairs is None else pairs
        return HStatistics(
            _terms={term.key: terms[term] for term in call.terms},
            **_statistics(measure.total, h2=measures.beyond(columns, measure)),
            pairs=measures.pairs(pairs, measure),
            **measure.fields(),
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
        values[name] = scaled[0]
        errors[f"{name}_std"] = (
            scaled[1:].std(axis=0, ddof=1) if len(scaled) > 1 else 0 * scaled[0]
        )
    values |= errors
    pooled = {name: float(value[0]) for name, value in values.items()}
    return pooled | {"by_output": {name: value[1:] for name, value in values.items()}}


def _auto_pairs(terms: dict[Term, HTerm], measures: "_Measures") -> list[Pair]:
    """Return the pairs of all terms that interact if cheap, else of the top five."""
    active = _distinct(term for term, found in terms.items() if found.h2 > 0)
    top = sorted(active, key=lambda term: -terms[term].h2)[:_TOP_TERMS]
    few = _all_pairs([term for term in active if term in top])
    measure = measures.of([*active, *(a.paired(b) for a, b in few[:1])])
    # By the trees, a pair on one row costs about as much as one prediction.
    cost = len(measure.rows) ** (1 if measure is measures.exact else 2)
    is_cheap = comb(len(active), 2) * cost <= _CHEAP_PAIRS * measure.limit
    return _all_pairs(active) if is_cheap else few


class _Measures:
    """Shares out the terms between an ``exact`` measure and one by predictions.

    The first goes by the trees or the components, and is None if there are neither.
    """

    def __init__(self, run: Run, call: PDCall) -> None:
        self.run, self.call = run, call
        self.exact: _Measure | None = None
        self._served: dict[frozenset[int], bool] = {}  # by it, as settled once
        inputs, limit = run.inputs, call.params.max_evaluations
        if run.has_trees or run.method == "tree":
            self.exact = _Measure(run, call, "tree")
        elif run.method == "auto":
            is_sampled = _method_by_predictions(run, limit) == "sample"
            found = inputs.components(
                is_sampled * limit * len(inputs.data.schema.features)
            )
            if found is not None and found.link == inputs.link:
                self.exact = _Measure(run, call, "additive")

    @cached_property
    def predicted(self) -> "_Measure":
        limit = self.call.params.max_evaluations
        return _Measure(self.run, self.call, _method_by_predictions(self.run, limit))

    def of(self, sets: Sequence[Term]) -> "_Measure":
        """Return the exact measure if it serves all of the sets, and else the other."""
        return next(iter(self._share({None: sets})))

    def terms(self, terms: Sequence[Term]) -> dict[Term, HTerm]:
        """Return each term's statistics, in order."""
        found: dict[Term, HTerm] = {}
        for measure, own in self._share({term: [term] for term in terms}).items():
            found |= measure.terms(own)
        return {term: found[term] for term in terms}

    def beyond(self, columns: Sequence[Term], on: "_Measure") -> Array:
        """Return the variance that all main effects leave, at the rows of ``on``."""
        residual = np.repeat(on.response, len(on.weights), axis=0)
        if on.method == "additive":
            return on.variance(0 * residual)
        for measure, own in self._share({term: [term] for term in columns}).items():
            for values in measure.main_effects(own):
                residual -= values if measure is on else values[..., on.rows]
        return on.variance(residual)

    def pairs(self, pairs: Sequence[Pair], usual: "_Measure") -> HPairs:
        """Return the pairs' statistics, strongest first.

        Their fields are those of the ``usual`` measure, unless some need predictions.
        """
        found: dict[Any, HPair] = {}
        shares = self._share({(a, b): [a, b, a.paired(b)] for a, b in pairs})
        for measure, own in shares.items():
            found |= measure.pairs(own)
            usual = usual if measure is self.exact else measure
        found = dict(sorted(found.items(), key=lambda item: -item[1].strength))
        return HPairs(_terms=found, **usual.fields())

    def _share(self, needs: Mapping[_T, Sequence[Term]]) -> dict["_Measure", list[_T]]:
        """Return each measure's items, given the sets on which each item rests."""
        sets = _distinct(term for own in needs.values() for term in own)
        if new := [term for term in sets if _columns(term) not in self._served]:
            found = self.exact.serves(new) if self.exact else [False] * len(new)
            self._served |= zip(map(_columns, new), found, strict=True)
        shares: dict[_Measure, list[_T]] = {}
        for item, own in needs.items():
            exact = self.exact if all(self._served[_columns(t)] for t in own) else None
            shares.setdefault(exact or self.predicted, []).append(item)
        return shares


def _method_by_predictions(run: Run, limit: int) -> str:
    """Return "brute" if the call asks for it or all rows fit its limit, or "sample"."""
    data, size = run.predictor.data, isqrt(limit)
    is_exact = (
        run.method == "brute"
        or data.n_rows <= size
        or (run.method == "auto" and count_distinct(data.row_fingerprints) <= size)
    )
    return "brute" if is_exact else "sample"


class _Measure:
    """Computes statistics by one method, and each term's dependence once.

    The ``rows`` are all of them, or a sample. Their ``weights`` are weightings × rows.
    """

    def __init__(self, run: Run, call: PDCall, method: str) -> None:
        self.method = method
        self.run, self.call, self.limit = run, call, call.params.max_evaluations
        self.data = data = run.predictor.data
        baseline, seed = run.predictor.baseline, run.inputs.seed
        self.rows = np.arange(data.n_rows)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        self.weights = weights[None]
        if method == "sample":
            size = isqrt(self.limit)
            self.rows, weights, chances = sample_rows(data, baseline, size, seed)
            signs = random_keys(data, seed, "signs")[self.rows]
            self.weights = with_replicates(weights / data.weight_unit, chances, signs)
        self.response = baseline[:, self.rows][None]
        self.total = self.variance(self.response)
        self._known: dict[frozenset[int], Array] = {}  # weightings × outputs × rows

    def serves(self, sets: Sequence[Term]) -> list[bool]:
        """Tell for each distinct set whether the trees, or the components, serve it."""
        if self.method == "additive":
            return [not any(map(self.data.is_viewed, term.features)) for term in sets]
        return [c.method == "tree" for c in self._plan(sets, self.limit).choices]

    def terms(self, terms: Sequence[Term]) -> dict[Term, HTerm]:
        """Return each term's statistics."""
        found = {}
        for term, (on_set, on_rest) in self._dependences(terms, "Terms", rest=True):
            self._known[_columns(term)], lost = on_set, self.response - on_rest
            statistics = _statistics(
                self.total,
                h2=self.variance(lost - on_set),
                main_importance=self.variance(on_set),
                total_importance=self.variance(lost),
            )
            names, meanings = self._describe(term)
            found[term] = HTerm(features=names, _meanings=meanings, **statistics)
        return found

    def main_effects(self, columns: Sequence[Term]) -> Iterator[Array]:
        """Yield the dependence on each of the columns that varies, in any order."""
        unknown = []
        for term in columns:
            if (known := self._known.get(_columns(term))) is not None:
                yield known
            elif not self.data.is_constant(term.features[0]):
                unknown.append(term)
        for _, (on_set,) in self._dependences(unknown, "Other columns"):
            yield on_set

    def pairs(self, pairs: Sequence[Pair]) -> dict[Any, HPair]:
        """Return each pair's statistics by its key.

        The interaction is the partial dependence on both terms, less those on each.
        """
        known, found = self._known, {}
        new = _distinct(t for pair in pairs for t in pair if _columns(t) not in known)
        known |= {_columns(t): both[0] for t, both in self._dependences(new, "Terms")}
        joints = self._dependences([a.paired(b) for a, b in pairs], "Pairs")
        for (a, b), (_, (joint,)) in zip(pairs, joints, strict=True):
            own = self.variance(joint - known[_columns(a)] - known[_columns(b)])
            statistics = _statistics(self.variance(joint), strength=own, h2=own)
            names, meanings = zip(self._describe(a), self._describe(b), strict=True)
            pair = HPair(features=names, _meanings=meanings, **statistics)
            found[a.key, b.key] = pair
        return found

    def fields(self) -> dict[str, Any]:
        """Return the fields that a result shares with its pairs."""
        counted, is_sample = self.call.inputs.data.counted_rows, self.method == "sample"
        in_table = self.rows if counted is None else counted[self.rows]
        weights = self.weights[0] * self.data.weight_unit
        return self.run.result_fields() | {
            "method": self.method,
            "n_samples": len(self.rows),
            "n_rows": self.data.n_rows,
            "sampled_rows": in_table if is_sample else None,
            "sampled_weights": weights if is_sample else None,
        }

    def variance(self, values: Array) -> Array:
        """Return a function's variance over the rows: weightings × (1 + outputs)."""
        rounding = self.run.predictor.typical_rounding
        return variance_by_weighting(values, self.weights, rounding)

    def _describe(self, term: Term) -> tuple[Any, Any]:
        """Return the names of a term's features, and their meanings."""
        meanings = tuple(self.data.schema.features[f].meaning for f in term.features)
        return tuple(map(self.data.name, term.features)), meanings

    def _plan(self, terms: Sequence[Term], limit: int, method: Any = None) -> Plan:
        """Return the plan for terms that may take ``limit`` predictions each."""
        sizes = {"n_sampled": limit, "max_exact": limit, "pass_share": 1 / SETS_A_PASS}
        needs = [self.run.need(t, lambda: len(self.rows) ** 2, **sizes) for t in terms]
        return self.run.plan(needs, method)

    def _dependences(
        self, terms: Sequence[Term], label: str, *, rest: bool = False
    ) -> Iterator[tuple[Term, Sequence[Array]]]:
        """Yield each term, in order, with what ``_compute`` returns for it."""
        if self.method == "additive":
            yield from ((term, self._by_components(term, rest)) for term in terms)
            return
        plan = self._plan(terms, len(self.rows) ** 2, self.method)
        sets, wanted = [t.features for t in terms], (self.rows, self.weights, rest)
        for i, found in self.run.execute(plan, terms, sets, _compute, wanted, label):
            yield terms[i], found

    def _by_components(self, term: Term, rest: bool) -> list[Array]:
        """Return what ``_compute`` does, but for constants, of a model that adds up."""
        inputs = self.run.inputs
        components = inputs.components()
        assert components is not None
        with computing(describe(self.data, [term])):
            own = dependence_by_components(components, term.features, inputs)[None]
        return [own, self.response - own][: 1 + rest]


def _compute(
    sets: list[tuple[int, ...]],
    trees: TreeBackend | None,
    predictor: Predictor,
    wanted: Wanted,
) -> list[Any]:
    """Return the dependence on each set of one pass, or on one set by predictions.

    Each is weightings × outputs × rows, and is followed by the dependence on all other
    features if that is wanted.
    """
    if trees is None:
        return [dependence_by_predictions(predictor, sets[0], wanted)]
    if wanted[2]:  # the rest
        return [both[:, None] for both in trees.both_dependences(sets)]
    return [[own[None]] for own in trees.row_dependence(sets)]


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
    It is also exact for a model that adds up, from its components.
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

"""How much of a model its partial dependence functions show."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.coarser import without_needless_levels
from .._ale.mean_response import exact_mean_response
from .._ale.view_choice import read_viewed_inputs, with_related_views
from .._base.checks import check_count
from .._base.docs import document
from .._base.params import (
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
from .._base.stats import (
    Array,
    count_distinct,
    mean,
    mean_square,
    r2,
    response_variance,
)
from .._data.dataset import Dataset
from .._data.terms import (
    Term,
    describe,
    distinct_columns,
    features_of,
    resolve_columns,
    resolve_terms,
)
from .._model.predictor import Predictor, computing
from .._run.components import Components
from .._run.inputs import Inputs
from .._run.planning import Need
from .._run.start import Run, start_run
from .._trees.tree_backend import TreeBackend
from .dependence import Dependence, Wanted, exact_dependence, sampled_dependence
from .explainability_result import Explainabilities, Explainability, pack_repeats

SETS_A_PASS = 32  # they share a pass through the trees, and are in memory together
_MIN_DRAWS = 4  # with fewer, a row's draws say too little of their own variance
# Under a softmax each row meets each value, which is far quicker than a prediction.
_MEETINGS_A_PREDICTION = 100
# A candidate's trial has a sixteenth of the draws, if those suffice to know its error.
_DRAWS_A_TRIAL_DRAW, _MIN_TRIAL_DRAWS = 16, 16
_TRIAL_ERRORS = 4  # the standard errors by which each trial's score may be off
_TIE = 1e-12  # rounding must not settle a tie, or the methods would disagree


@dataclass(frozen=True)
class PDCall:
    """Checked inputs of a call that rests on partial dependence."""

    inputs: Inputs
    terms: list[Term]
    params: PDParams
    all_features: bool = False  # the caller named no terms

    def warn_of_constants(self, run: Run, consequence: str) -> None:
        """Give the run a warning for each constant feature that the caller named."""
        data = run.predictor.data
        run.warnings.extend(
            f"{data.label(feature)!r} is constant or wholly missing, so {consequence}."
            for feature in features_of(self.terms)
            if not self.all_features and data.is_constant(feature)
        )


def prepare_pd(
    estimator: Any, X: Any, features: Terms, params: PDParams, common: CommonParams
) -> PDCall:
    """Return the call, checked as far as that can be done without predicting."""
    inputs = read_viewed_inputs(estimator, X, common, features=features)
    terms = resolve_terms(features, inputs.data, max_size=None)
    return PDCall(inputs, terms, params, all_features=features is None)


def compute_explainability(call: PDCall) -> Explainabilities:
    """Return the score and the partial dependence of each of the call's terms."""
    with _start_scoring(call) as scorer:
        return scorer.assemble(scorer.score(call.terms, "Explainability"))


def select_forward(
    call: PDCall, max_features: int | None = None, min_score: float | None = None
) -> Explainabilities:
    """Return the scores of a growing set, one for each step, from single-column terms.

    Each step adds the column that raises the score most, and the first of tied ones.
    The steps end at ``max_features``, at ``min_score``, or when no column is left.
    """
    left = distinct_columns(call.terms)
    keys: tuple[Any, ...] = ()
    features: tuple[int, ...] = ()
    path: dict[Term, Explainability] = {}
    with _start_scoring(call) as scorer:
        while left and len(path) != max_features:
            grown = [Term((*keys, term.key), features + term.features) for term in left]
            results = scorer.score(grown, f"Step {len(path) + 1}", only_best=True)
            scores = {term: result.score for term, result in results.items()}
            values = np.array([scores.get(term, -np.inf) for term in grown])
            best = int(np.argmax(values >= values.max() - _TIE))
            path[grown[best]] = results[grown[best]]
            keys, features = (*keys, left.pop(best).key), grown[best].features
            is_enough = min_score is not None and values[best] >= min_score - _TIE
            if is_enough or np.isnan(values[best]):
                break
        return replace(scorer.assemble(path), _all_features=False)


def with_matrix_terms(call: PDCall) -> PDCall:
    """Return the call with the terms that a matrix of scores needs.

    Those are the single features of its sets and, if it has no sets, all pairs.
    """
    terms = {frozenset(term.features): term for term in call.terms}
    if all(len(features) == 1 for features in terms):
        for a, b in combinations([term.single() for term in terms.values()], 2):
            terms[frozenset(a.features + b.features)] = a.paired(b)
    for term in call.terms:
        keys = term.key if isinstance(term.key, tuple) else (term.key,)
        for key, feature in zip(keys, term.features, strict=True):
            terms.setdefault(frozenset([feature]), Term(key, (feature,)))
    return replace(call, terms=list(terms.values()))


@contextmanager
def _start_scoring(call: PDCall) -> Iterator["_Scorer"]:
    """Yield a scorer, within a run on the rows of positive weight."""
    (inputs,) = with_related_views([call.inputs], call.params, call.terms)
    inputs = inputs.on_rows(inputs.data.counted_rows)
    with start_run(inputs, call.terms, call.params.method) as run:
        yield _Scorer(run, call)


class _Scorer:
    """Scores any terms in one run. Making it notes the warnings of constant inputs."""

    def __init__(self, run: Run, call: PDCall) -> None:
        self.run, self.call = run, call
        self.data, self.baseline = run.predictor.data, run.predictor.baseline
        self.spread = response_variance(self.baseline, self.data.weights)
        self._values: dict[int, Any] = {}  # packed, and shared by a feature's terms
        if not self.spread.all():
            which = "An output of the model" if self.spread.any() else "The response"
            run.warnings.append(f"{which} is constant on X, so its score is NaN.")
        call.warn_of_constants(run, "it shows nothing")

    def score(
        self, terms: Sequence[Term], label: str, *, only_best: bool = False
    ) -> dict[Term, Explainability]:
        """Return each term's score and partial dependence, in order.

        With ``only_best``, sampled terms that a trial shows to be beaten are left out.
        """
        run, data, limit = self.run, self.data, self.call.params.max_evaluations
        n_draws = max(_MIN_DRAWS, limit // data.n_rows)
        need = partial(run.need, max_exact=limit, pass_share=1 / SETS_A_PASS)
        need = partial(need, n_sampled=n_draws * data.n_rows)
        needs = {t: need(t, cache(partial(_count_exact, data, t))) for t in terms}
        plan = run.plan(list(needs.values()))
        # Each is packed as it comes, since all of them together may not fit densely.
        found = {}
        for term, choice in zip(needs, plan.choices, strict=True):
            budget = limit if choice.method == "sample" else 0
            if (values := self._by_components(term, budget)) is not None:
                found[term] = self._wrap(term, Dependence(values, "additive"))
        left = [term for term in needs if term not in found]
        if only_best:
            ways = zip(needs.items(), plan.choices, strict=True)
            sampled = {t: n for (t, n), c in ways if c.method == "sample" and t in left}
            beaten = self._beaten(sampled, n_draws // _DRAWS_A_TRIAL_DRAW, label)
            left = [term for term in left if term not in beaten]
        if len(left) < len(needs):
            plan = run.plan([needs[term] for term in left])
        items = [
            (term.features, n_draws if choice.method == "sample" else None)
            for term, choice in zip(left, plan.choices, strict=True)
        ]
        computed = run.execute(plan, left, items, _compute, run.inputs.seed, label)
        found |= {left[i]: self._wrap(left[i], values) for i, values in computed}
        return {term: found[term] for term in terms if term in found}

    def _beaten(self, needs: dict[Term, Need], n_draws: int, label: str) -> set[Term]:
        """Return the terms that ``n_draws`` a row show to score less than another."""
        if len(needs) < 2 or n_draws < _MIN_TRIAL_DRAWS or not self.spread.any():
            return set()
        run, terms, n_sampled = self.run, list(needs), n_draws * self.data.n_rows
        trials = [need._replace(n_sampled=n_sampled) for need in needs.values()]
        plan = run.plan(trials, "sample")
        items: list[tuple[tuple[int, ...], int | None]]
        items = [(term.features, n_draws) for term in terms]
        seed, lows, highs = run.inputs.seed, [], {}
        for i, found in run.execute(
            plan, terms, items, _compute, seed, f"{label} trial"
        ):
            result = self._wrap(terms[i], found)
            margin = _TRIAL_ERRORS * result.std_error + _TIE
            lows.append(result.score - margin)
            highs[terms[i]] = result.score + margin
        return {term for term, high in highs.items() if high < max(lows)}

    def _by_components(self, term: Term, budget: int) -> Array | None:
        """Return a term's dependence if the model adds up: outputs × rows.

        ``budget`` is what may be spent on finding that out, in predictions.
        """
        inputs, data = self.run.inputs, self.data
        if self.run.method != "auto" or any(map(data.is_viewed, term.features)):
            return None
        if (components := inputs.components(budget)) is None:
            return None
        if components.link == "softmax" and inputs.link is None:
            n_meetings = data.n_rows * count_distinct(data.fingerprints(term.features))
            if n_meetings > _MEETINGS_A_PREDICTION * self.call.params.max_evaluations:
                return None
        with computing(describe(data, [term])):
            return dependence_by_components(components, term.features, inputs)

    def assemble(self, results: dict[Term, Explainability]) -> Explainabilities:
        """Return the call's result, which holds these terms."""
        return Explainabilities(
            _terms={term.key: result for term, result in results.items()},
            _all_features=self.call.all_features,
            predictions=self.baseline,
            sample_weight=self.data.sample_weight,
            rows=self.call.inputs.data.counted_rows,
            **self.run.result_fields(),
        )

    def _wrap(self, term: Term, found: Dependence) -> Explainability:
        """Return a term's result: its score, dependence and features' values.

        Pooling sums the outputs' squared errors and variances. What sampling adds to
        the squared error is taken off first.
        """
        data, spread = self.data, self.spread
        error = mean_square(self.baseline - found.values, data.weights)
        error -= found.excess
        columns = [data.column(feature) for feature in term.features]
        for feature, column in zip(term.features, columns, strict=True):
            if feature not in self._values:
                self._values[feature] = pack_repeats(column.labels())
        return Explainability(
            features=tuple(map(data.name, term.features)),
            feature_values=tuple(self._values[feature] for feature in term.features),
            levels=tuple(
                None if c.levels is None else c.levels[np.unique(data.known_numbers(f))]
                for f, c in zip(term.features, columns, strict=True)
            ),
            time_zones=tuple(column.time_zone for column in columns),
            score=float(r2(error.sum(), spread.sum())),
            output_scores=r2(error, spread),
            std_error=float(found.error / spread.sum()) if spread.any() else 0.0,
            partial_dependence=pack_repeats(found.values),  # type: ignore[arg-type]
            method=found.method,
            n_draws=found.n_draws,
            _meanings=tuple(data.schema.features[f].meaning for f in term.features),
        )


def _count_exact(data: Dataset, term: Term) -> int:
    """Return the number of predictions that a term's exact dependence takes.

    Each distinct value of the term is put into each distinct rest of a row.
    """
    keys = data.fingerprints(term.features)
    return count_distinct(keys) * count_distinct(data.row_fingerprints - keys)


def dependence_by_predictions(
    predictor: Predictor, features: tuple[int, ...], wanted: Wanted
) -> list[Array]:
    """Return the ``exact_dependence`` of a model on some features."""
    # Hashing the rows again keeps arrays of the table's length out of the job.
    keys = predictor.data.fingerprints(features)[wanted[0]]
    rest = predictor.data.row_fingerprints[wanted[0]] - keys
    mix = partial(predictor.mix, features)
    return exact_dependence(mix, len(predictor.baseline), keys, rest, wanted)


def dependence_by_components(
    components: Components, features: tuple[int, ...], inputs: Inputs
) -> Array:
    """Return the partial dependence of a model that adds up: outputs × rows.

    It is on the scale of ``inputs``, which is that of the components or the response.
    """
    own, data = components.of(features), inputs.data
    rests, link = components.baseline - own, components.link
    if link is None or link == inputs.link:
        values = own + mean(rests, data.weights)[:, None]
    else:
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        keys = data.fingerprints(features)
        _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
        values = exact_mean_response(
            rests, weights / weights.sum(), link, own[:, first]
        )
        values = values.take(codes, axis=1)
    return values if inputs.output is None else values[[inputs.output]]


def _compute(
    items: list[tuple[tuple[int, ...], int | None]],
    trees: TreeBackend | None,
    predictor: Predictor,
    seed: int,
) -> list[Dependence]:
    """Return each item's partial dependence.

    An item is a term's features, and its number of draws for each row, or None if it is
    not sampled. Without ``trees`` there must be only one.
    """
    if trees is not None:
        found = trees.row_dependence([features for features, _ in items])
        return [Dependence(values, "tree") for values in found]
    data, ((features, n_draws),) = predictor.data, items
    if n_draws is None:
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        wanted = (np.arange(data.n_rows), weights[None], False)
        (on_set,) = dependence_by_predictions(predictor, features, wanted)
        return [Dependence(on_set[0], "brute")]
    mix, baseline = partial(predictor.mix, features), predictor.baseline
    order = data.content_order
    return [sampled_dependence(mix, baseline, order, data.weights, n_draws, seed)]


@document
def pd_explainability(
    estimator: Any,
    X: Any,
    features: Terms = None,
    *,
    method: PDMethod = "auto",
    max_evaluations: int = 2_000_000,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> Explainabilities:
    """Measure how much of a model the partial dependence on some features shows.

    The score is the R² of the partial dependence, at each row, against the model's
    own predictions. It is 1 for the set of all features, near 0 for a feature that
    shows nothing, and negative where the partial dependence misleads.

    Read more in the :ref:`User Guide <explainability>`.

    Parameters
    ----------
    {estimator}
    {X}
    {pd_features}
    {pd_method}
    {common_no_link}

    Returns
    -------
    explainabilities : Explainabilities
        Maps each term, as written in ``features``, to its :class:`Explainability`.

    See Also
    --------
    PDExplainabilityDisplay.from_estimator : Compute and plot the scores.
    pd_forward_selection : Grow the set that shows the most.

    References
    ----------
    G. Szepannek, "How much can we see? A note on quantifying explainability of
    machine learning models", 2019.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from sklearn_ale import pd_explainability
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3]
    >>> result = pd_explainability(DecisionTreeRegressor().fit(X, y), X, [0, (0, 1)])
    >>> result[0].score, result[0, 1].score, result[0].method
    (0.8, 1.0, 'tree')
    """
    params = PDParams(method=method, max_evaluations=max_evaluations)
    common = call_with(CommonParams, locals())
    return without_needless_levels(
        compute_explainability(prepare_pd(estimator, X, features, params, common))
    )


@document
def pd_forward_selection(
    estimator: Any,
    X: Any,
    *,
    candidates: Columns = None,
    max_features: int | None = None,
    min_score: float | None = None,
    method: PDMethod = "auto",
    max_evaluations: int = 2_000_000,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> Explainabilities:
    """Grow a set of features, adding at each step the one that shows the most.

    Where scores are sampled, a small sample first rules out the candidates that are
    clearly behind. The scores of the result always have the whole sample.

    Read more in the :ref:`User Guide <explainability>`.

    Parameters
    ----------
    {estimator}
    {X}
    {candidates}
    max_features : int, default=None
        Stop at a set of this size. With neither limit, every candidate is added.
    min_score : float, default=None
        Stop at the first set that reaches this score, which is at most 1.
    {pd_method}
    {common_no_link}

    Returns
    -------
    explainabilities : Explainabilities
        Its keys are the growing tuples. Plot it with ``kind="path"``.

    See Also
    --------
    pd_explainability : Score given sets of features.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import pd_forward_selection
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> list(pd_forward_selection(lambda X: X @ [0.1, 2, 3], X, min_score=0.9))
    [(2,), (2, 1)]
    """
    check_count(max_features, "max_features", also=[None])
    if min_score is not None and not (isinstance(min_score, Real) and min_score <= 1):
        raise ValueError(
            f"min_score must be None or a number up to 1; got {min_score!r}."
        )
    params = PDParams(method=method, max_evaluations=max_evaluations)
    common = call_with(CommonParams, locals())
    inputs = read_viewed_inputs(estimator, X, common, features=candidates)
    columns = resolve_columns(candidates, inputs.data, "candidates")
    call = PDCall(inputs, columns, params, all_features=candidates is None)
    return select_forward(call, max_features, min_score)

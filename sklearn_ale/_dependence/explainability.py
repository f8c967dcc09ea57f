"""How much of a model its partial dependence functions show."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.coarser import without_needless_levels
from .._ale.view_choice import read_viewed_inputs
from .._base import api
from .._base.checks import check_count
from .._base.params import CommonParams, PDParams, call_with
from .._base.stats import count_distinct, mean_square, r2, response_variance
from .._data.dataset import Dataset
from .._data.terms import Term, distinct_columns, resolve_columns
from .._run.planning import Plan
from .._run.start import Run
from .call import PDCall, by_components, by_plan, plan_terms, prepare_pd, term_fields
from .dependence import Dependence, Wanted
from .explainability_result import Explainabilities, Explainability, pack_repeats

_MIN_DRAWS = 4  # with fewer, a row's draws say too little of their own variance
# Under a softmax each row meets each value, which is far quicker than a prediction.
_MEETINGS_A_PREDICTION = 100
# A candidate's trial has a sixteenth of the draws, if those suffice to know its error.
_DRAWS_A_TRIAL_DRAW, _MIN_TRIAL_DRAWS = 16, 16
_TRIAL_ERRORS = 4  # the standard errors by which each trial's score may be off
_IF_CONSTANT = "it shows nothing"
_TIE = 1e-12  # rounding must not settle a tie, or the methods would disagree


def compute_explainability(call: PDCall) -> Explainabilities:
    """Return the score and the partial dependence of each of the call's terms."""
    with call.start(call.terms, _IF_CONSTANT) as run:
        scorer = _Scorer(run, call)
        return scorer.assemble(scorer.score(call.terms, "Explainability"))


def select_forward(
    call: PDCall, max_features: int | None = None, min_score: float | None = None
) -> Explainabilities:
    """Return the scores of a growing set, one for each step, from single-column terms.

    Each step adds the column that raises the score most, and the first of tied ones.
    The steps end at ``max_features``, at ``min_score``, or when no column is left.
    """
    left = distinct_columns(call.terms)
    chosen: Any = Term((), ())
    path: dict[Term, Explainability] = {}
    with call.start(call.terms, _IF_CONSTANT) as run:
        scorer = _Scorer(run, call)
        while left and len(path) != max_features:
            keys, features = chosen
            grown = {Term((*keys, t.key), features + t.features): t for t in left}
            results = scorer.score(list(grown), f"Step {len(path) + 1}", only_best=True)
            top = max(result.score for result in results.values())
            chosen = next(t for t in results if not results[t].score < top - _TIE)
            path[chosen] = results[chosen]
            left.remove(grown[chosen])
            if np.isnan(top) or (min_score is not None and top >= min_score - _TIE):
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


class _Scorer:
    """Scores any terms in one run. Making it notes a constant response's warning."""

    def __init__(self, run: Run, call: PDCall) -> None:
        self.run, self.call, self.limit = run, call, call.params.max_evaluations
        self.data = data = run.predictor.data
        self.spread = response_variance(run.predictor.baseline, data.weights)
        self._count_exact = cache(partial(_count_exact, data))
        # The terms of a feature share its values.
        self._values = cache(lambda f: pack_repeats(data.column(f).labels()))
        if not self.spread.all():
            which = "An output of the model" if self.spread.any() else "The response"
            run.warnings.append(f"{which} is constant on X, so its score is NaN.")

    def score(
        self, terms: Sequence[Term], label: str, *, only_best: bool = False
    ) -> dict[Term, Explainability]:
        """Return each term's score and partial dependence, in order.

        With ``only_best``, sampled terms that a trial shows to be beaten are left out.
        """
        n_draws = max(_MIN_DRAWS, self.limit // self.data.n_rows)
        found, sampled = {}, []
        for term, choice in zip(terms, self._plan(terms, n_draws).choices, strict=True):
            if self._adds_up(term, self.limit if choice.method == "sample" else 0):
                found[term] = self._wrap(term, by_components(self.run.inputs, term))
            elif only_best and choice.method == "sample":
                sampled.append(term)
        beaten = self._beaten(sampled, n_draws // _DRAWS_A_TRIAL_DRAW, f"{label} trial")
        left = [term for term in terms if term not in found and term not in beaten]
        found |= self._compute(left, n_draws, label)
        return {term: found[term] for term in terms if term in found}

    def assemble(self, results: dict[Term, Explainability]) -> Explainabilities:
        """Return the call's result, which holds these terms."""
        return Explainabilities(
            _terms={term.key: result for term, result in results.items()},
            _all_features=self.call.all_features,
            predictions=self.run.predictor.baseline,
            sample_weight=self.data.sample_weight,
            rows=self.call.inputs.data.counted_rows,
            **self.run.result_fields(),
        )

    def _adds_up(self, term: Term, budget: int) -> bool:
        """Tell whether the components of a model that adds up serve a term.

        ``budget`` is what may be spent on finding that out, in predictions.
        """
        inputs, data = self.run.inputs, self.data
        if self.run.method != "auto" or any(map(data.is_viewed, term.features)):
            return False
        components = inputs.components(budget)
        if components and components.link == "softmax" and inputs.link is None:
            n_meetings = data.n_rows * count_distinct(data.fingerprints(term.features))
            return n_meetings <= _MEETINGS_A_PREDICTION * self.limit
        return components is not None

    def _beaten(self, terms: list[Term], n_draws: int, label: str) -> set[Term]:
        """Return the terms that ``n_draws`` a row show to score less than another."""
        if len(terms) < 2 or n_draws < _MIN_TRIAL_DRAWS or not self.spread.any():
            return set()
        trials = self._compute(terms, n_draws, label, "sample")
        margins = {t: _TRIAL_ERRORS * trials[t].std_error + _TIE for t in terms}
        floor = max(trials[term].score - margins[term] for term in terms)
        return {term for term in terms if trials[term].score + margins[term] < floor}

    def _plan(self, terms: Sequence[Term], n_draws: int, method: Any = None) -> Plan:
        count, n_sampled = self._count_exact, n_draws * self.data.n_rows
        return plan_terms(self.run, terms, count, self.limit, n_sampled, method)

    def _compute(
        self, terms: Sequence[Term], n_draws: int, label: str, method: Any = None
    ) -> dict[Term, Explainability]:
        """Return the terms' results by the trees or by predictions, in any order."""
        run, data, plan = self.run, self.data, self._plan(terms, n_draws, method)
        rows, seed = np.arange(data.n_rows), run.inputs.seed
        wanted = Wanted(rows, data.row_weights[None], n_draws=n_draws, seed=seed)
        # Each is packed as it comes, since all of them together may not fit densely.
        computed = by_plan(run, terms, plan, wanted, label)
        return {term: self._wrap(term, found) for term, found in computed}

    def _wrap(self, term: Term, found: Dependence) -> Explainability:
        """Return a term's result: its score, dependence and features' values.

        Pooling sums the outputs' squared errors and variances. What sampling adds to
        the squared error is taken off first.
        """
        data, spread, (values,) = self.data, self.spread, found.values
        error = mean_square(self.run.predictor.baseline - values, data.weights)
        error -= found.excess
        columns = [data.column(feature) for feature in term.features]
        return Explainability(
            **term_fields(data, term),
            feature_values=tuple(map(self._values, term.features)),  # type: ignore[arg-type]
            levels=tuple(
                None if c.levels is None else c.levels[np.unique(data.known_numbers(f))]
                for f, c in zip(term.features, columns, strict=True)
            ),
            time_zones=tuple(column.time_zone for column in columns),
            score=float(r2(error.sum(), spread.sum())),
            output_scores=r2(error, spread),
            std_error=float(found.error / spread.sum()) if spread.any() else 0.0,
            partial_dependence=pack_repeats(values),  # type: ignore[arg-type]
            method=found.method,
            n_draws=found.n_draws,
        )


def _count_exact(data: Dataset, term: Term) -> int:
    """Return the number of predictions that a term's exact dependence takes.

    Each distinct value of the term is put into each distinct rest of a row.
    """
    keys = data.fingerprints(term.features)
    return count_distinct(keys) * count_distinct(data.row_fingerprints - keys)


@api.document
def pd_explainability(
    estimator: Any,
    X: Any,
    features: api.Terms = None,
    *,
    method: api.PDMethod = "auto",
    max_evaluations: int = 2_000_000,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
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
    params, common = call_with(PDParams, locals()), call_with(CommonParams, locals())
    call = prepare_pd(estimator, X, features, params, common)
    return without_needless_levels(compute_explainability(call))


@api.document
def pd_forward_selection(
    estimator: Any,
    X: Any,
    *,
    candidates: api.Columns = None,
    max_features: int | None = None,
    min_score: float | None = None,
    method: api.PDMethod = "auto",
    max_evaluations: int = 2_000_000,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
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
    params, common = call_with(PDParams, locals()), call_with(CommonParams, locals())
    inputs = read_viewed_inputs(estimator, X, common, features=candidates)
    columns = resolve_columns(candidates, inputs.data, "candidates")
    call = PDCall(inputs, columns, params, all_features=candidates is None)
    return select_forward(call, max_features, min_score)

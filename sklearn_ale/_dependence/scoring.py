"""From partial dependence to explainability, and its result."""

from collections.abc import Sequence

from .._core import scores
from .._core.stats import Array
from .._data.terms import Term, features_of
from .._params import PDParams
from .._results.explainabilities import Explainabilities, Explainability
from .._results.packed import Packed, pack_repeats
from .._run.start import Run
from .methods import TermDependence, row_dependence


class TermScorer:
    """Scores any terms of one run."""

    def __init__(self, run: Run, params: PDParams, seed: int) -> None:
        self.run, self.params, self.seed = run, params, seed
        self.data, self.baseline = run.predictor.data, run.predictor.baseline
        self.spread = scores.response_variance(self.baseline, self.data.weights)
        self._values: dict[int, Array | Packed] = {}  # shared by a feature's terms

    def warn_of_constants(self, terms: Sequence[Term]) -> None:
        if not self.spread.all():
            which = "An output of the model" if self.spread.any() else "The response"
            self.run.warnings.append(f"{which} is constant on X, so its score is NaN.")
        self.run.warnings.extend(
            f"{self.data.name(feature)!r} is constant or wholly missing, so it shows "
            "nothing."
            for feature in features_of(terms)
            if self.data.is_constant(feature)
        )

    def score(
        self, terms: Sequence[Term], label: str = "Explainability"
    ) -> list[Explainability]:
        """Return each term's score and partial dependence, in order."""
        computed = row_dependence(self.run, terms, self.params, self.seed, label)
        # Each is packed as it comes, since all of them together may not fit densely.
        found = {i: self._wrap(terms[i], dependence) for i, dependence in computed}
        return [found[i] for i in range(len(terms))]

    def assemble(
        self, terms: Sequence[Term], results: Sequence[Explainability]
    ) -> Explainabilities:
        return Explainabilities(
            _terms={
                term.key: result for term, result in zip(terms, results, strict=True)
            },
            predictions=self.baseline,
            sample_weight=self.data.sample_weight,
            **self.run.result_fields(),
        )

    def _wrap(self, term: Term, found: TermDependence) -> Explainability:
        data = self.data
        score, output_scores, std_error = scores.explainability(
            found.dependence, self.baseline, self.spread, data.weights
        )
        columns = [data.column(feature) for feature in term.features]
        for feature, column in zip(term.features, columns, strict=True):
            if feature not in self._values:
                self._values[feature] = pack_repeats(column.labels())
        return Explainability(
            features=tuple(map(data.name, term.features)),
            feature_values=tuple(self._values[feature] for feature in term.features),  # type: ignore[misc]
            levels=tuple(
                None if c.levels is None else c.levels.copy() for c in columns
            ),
            time_zones=tuple(column.time_zone for column in columns),
            score=score,
            output_scores=output_scores,
            std_error=std_error,
            partial_dependence=pack_repeats(found.dependence.values),  # type: ignore[arg-type]
            method=found.method,
            n_draws=found.n_draws,
            _meanings=tuple(data.schema.features[f].meaning for f in term.features),
        )

"""What changes between two models: as numbers, and in sentences."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.effect import Effect, pooled_importance
from .._ale.effects import Effects
from .._base.numbers import (
    capitalise,
    counted,
    figure,
    fine_percent,
    in_points,
    listed,
    percent,
)
from .._base.stats import Array
from .._data.containers import make_frame
from .._results.base import Stored
from .._results.tables import stack
from .._subgroups.segments import Segment, Segments

_NAMED = 3  # the most terms or segments that are named
_WEAK = 0.2  # of the strongest term's importance, below which a term is not named
_SLIGHT = 0.01  # of the difference that it is set beside, up to which one is not told
_LITTLE = 0.05  # the difference's r2, below which its effects are not worth naming
_MOST = 0.8  # and below which the reader is told that they leave much out
_LEVEL = 0.05  # the p-value up to which a change in loss is not put down to chance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(Stored):
    """How a new model differs from an old one, on the same rows.

    It prints as a few sentences. It holds arrays and names, never the models, and
    pickles. Every difference is the new model's less the old one's.

    Attributes
    ----------
    shift : float
        The mean difference, over the rows and the outputs. Each output's is in
        ``effects.mean_prediction``.
    distance : float
        The root mean square difference, over the rows and the outputs.
    distances : ndarray of shape (n_outputs,)
        The same for each output.
    effects : Effects
        The effects of the difference: the new model's curves less the old one's, and
        so too their effects of a missing value. They have no standard errors.
    curves : EffectsCollection
        Each model's own effects, as ``"old"`` and ``"new"``.
    segments : Segments
        The rules under which the difference is unusual. With several outputs, their
        values are each row's root mean square difference.
    flipped : ndarray of int or None
        The positions in ``X`` of the rows whose decision changes. ``None`` unless the
        models have classes or probabilities, or are functions with values from 0 to 1.
    flipped_share : float or None
        Their share of the rows, by weight.
    threshold : float or None
        The probability above which a class or a label is chosen. ``None`` where a
        model's own ``predict`` decides, or the largest of several is chosen.
    loss : {"mean squared error", "log loss", "error rate"} or None
        What the next five measure. All six are ``None`` without ``y``.
    old_loss, new_loss : float or None
        Each model's loss.
    loss_change : float or None
        The new loss less the old: negative if the new model is better.
    loss_change_std : float or None
        The standard error of that, from the rows' paired losses.
    loss_p_value : float or None
        The chance of so large a change if the models were equally good, by Student's
        t on the rows or ``groups``. Up to 0.05, one model is called the better.
    n_samples : int
        The number of rows of positive weight.

    See Also
    --------
    compare_models : The function that returns it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import compare_models
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> compare_models(lambda X: X @ [2, 1], lambda X: X @ [2, 1] + 50, X)
    On all 200 rows, the prediction is 50 higher in the new model than in the old model.
    """

    shift: float
    distance: float
    distances: Array
    effects: Effects
    curves: EffectsCollection
    segments: Segments
    n_samples: int
    flipped: Array | None = None
    flipped_share: float | None = None
    threshold: float | None = None
    loss: str | None = None
    old_loss: float | None = None
    new_loss: float | None = None
    loss_change: float | None = None
    loss_change_std: float | None = None
    loss_p_value: float | None = None
    _is_constant: bool  # each output differs by the same on every row
    _n_gained: Array | None = None  # the rows that flip to each output

    def describe(self, labels: Mapping[Any, str] | None = None) -> list[str]:
        """Write the comparison as sentences.

        Parameters
        ----------
        labels : dict, default=None
            Maps a column's name to the text to show.

        Returns
        -------
        sentences : list of str
            Those that it prints.
        """
        return [sentence.text for sentence in Writer(self, labels or {}).sentences()]

    def summary(self) -> Any:
        """Tabulate the terms and outputs, those that change most first.

        Returns
        -------
        frame : dataframe
            A row for each ``term`` and ``output``, in the library of ``X`` (pandas for
            an array). ``old``, ``new`` and ``difference`` are the importance in each
            model and in their difference. ``missing_difference`` is the change in the
            effect of a missing value.
        """
        rows: list[dict[str, Any]] = []
        results = {**self.curves, "difference": self.effects}
        for key, effect in self.effects.items():
            for i, output in enumerate(self.effects.output_names):
                row = {name: own[key].importance[i] for name, own in results.items()}
                if effect.missing_effect is not None:
                    row["missing_difference"] = effect.missing_effect[i]
                rows.append(row | {"term": effect.label, "output": output})
        rows.sort(key=lambda row: -row["difference"])
        names = ["term", "output", "old", "new", "difference", "missing_difference"]
        return make_frame(stack(rows, names), self.effects._library)

    def to_frame(self, **options: Any) -> Any:
        """Return the effects of the difference in tidy, long form.

        Parameters
        ----------
        **options : dict
            As for :meth:`Effects.to_frame`.

        Returns
        -------
        frame : dataframe
            A row for each term, output and point.
        """
        return self.effects.to_frame(**options)

    def plot(self, *, max_terms: int = 6, **options: Any) -> Any:
        """Draw the segments of the difference, above its strongest effects.

        Parameters
        ----------
        max_terms : int, default=6
            The most terms to draw, unless ``features`` names them.
        **options : dict
            As for :meth:`ALEDisplay.plot`. With ``ax``, only the effects are drawn.

        Returns
        -------
        display : ALEDisplay
            The display of ``effects``. Its ``segments_ax_`` holds the segments' Axes,
            or ``None``.
        """
        from .._plot.comparison import draw_comparison  # which needs matplotlib

        return draw_comparison(self, max_terms, options)

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.describe())

    def _ranked_terms(self) -> list[Hashable]:
        """Return the terms' keys, from that whose effect changes most."""
        return sorted(self.effects, key=lambda k: -pooled_importance(self.effects[k]))


class Sentence(NamedTuple):
    """One statement of a comparison, with what it is about and what it rests on."""

    kind: str
    text: str
    numbers: dict[str, float]  # unrounded, and in the response's scale
    output: Any = None  # its name, if the sentence is about one
    features: tuple[str, ...] = ()
    rule: str | None = None


@dataclass(frozen=True)
class Writer:
    """The one writer of a comparison's sentences, each of which can stand alone."""

    found: ModelComparison
    labels: Mapping[Any, str]  # the text for a column
    old: str = "the old model"
    new: str = "the new model"
    subject: str | None = None  # what the models give, such as "predicted price"

    def sentences(self) -> list[Sentence]:
        """Return how much the models differ, for whom, through what, and the loss."""
        found, subject = self.found, self.subject or self.found.curves["new"]._subject
        said = [self._difference(subject)]
        if not found._is_constant:
            said += [self._segment(one, subject) for one in found.segments[:_NAMED]]
            said += self._effects()
        if found.flipped is not None and (found.distance or len(found.flipped)):
            said.append(self._decisions(len(found.flipped)))
        if found.loss is not None and (found.distance or found.loss_change):
            said.append(self._loss())
        return [s._replace(text=capitalise(s.text)) for s in said]

    def _difference(self, subject: str) -> Sentence:
        """Return how far the responses are apart, in the output that changes most."""
        found, old, new = self.found, self.old, self.new
        own, i = found.curves["new"], int(found.distances.argmax())
        distance, shift = found.distances[i], found.effects.mean_prediction[i]
        output, rows = own.output_names[i], counted(found.n_samples, "row")
        if len(found.distances) > 1 and distance:
            subject += f" of {'class ' * bool(own.classes)}{output!r}"
            subject += ", which changes most," * bool(np.ptp(found.distances))
        (size,), (higher,) = self._sizes([distance]), self._shifts([shift], distance)
        if not distance:
            text = f"{old} and {new} give the same {subject} on all {rows}."
        elif found._is_constant:
            text = f"on all {rows}, the {subject} is {higher} in {new} than in {old}."
        else:
            text = f"from {old} to {new}, the {subject} moves up or down by {size} "
            text += f"(root mean square). On average it is {higher}."
        numbers = {"distance": float(distance), "shift": float(shift)}
        return Sentence("difference", text, numbers, output)

    def _segment(self, segment: Segment, subject: str) -> Sentence:
        """Return the difference under a rule, beside that in all other rows."""
        gaps, output = [segment.mean, segment.mean_elsewhere], None
        share = fine_percent(segment.share)
        text = f"where {segment.describe(self.labels)} ({share} of the rows), "
        if len(self.found.distances) > 1:
            inside, rest = self._sizes(gaps)
            text += f"{self.old} and {self.new} differ by {inside} on average"
            text += f"; elsewhere by {rest}."
        else:
            inside, rest = self._shifts(gaps, max(map(abs, gaps)))
            text += f"the {subject} is on average {inside} in {self.new}"
            text += f"; elsewhere it is {rest}."
            output = self.found.effects.output_names[0]
        numbers = {"share": segment.share, "gap": gaps[0], "gap_elsewhere": gaps[1]}
        features, rule = tuple(segment.features), segment.rule
        return Sentence("difference_segment", text, numbers, output, features, rule)

    def _effects(self) -> Iterator[Sentence]:
        """Yield which effects change most, unless they show none of the difference."""
        effects = self.found.effects
        ranked = [effects[key] for key in self.found._ranked_terms()[:_NAMED]]
        most = max(map(pooled_importance, ranked), default=0.0)
        if not (most and effects.r2 >= _LITTLE):
            return
        named = [e for e in ranked if pooled_importance(e) >= _WEAK * most]
        terms = listed(map(self._term, named))
        text = f"the effect that changes most in {self.new} is that of {terms}."
        if len(named) > 1:
            text = f"the effects that change most in {self.new} are those of {terms}."
        if effects.r2 < _MOST:
            text += f" All effects together explain only {percent(effects.r2)} of how "
            text += "the change varies from row to row."
        features = tuple(dict.fromkeys(name for e in named for name in e.features))
        numbers = {"importance": most, "r2": float(effects.r2)}
        yield Sentence("difference_effects", text, numbers, features=features)

    def _term(self, effect: Effect) -> str:
        """Return a term's label, and if missing values make over half its variance."""
        label = effect._label(self.labels)
        label = f'"{label}"' if "," in label else label  # or it would run into a list
        if effect.missing_effect is not None and effect.n_samples:
            share = effect.missing_count / self.found.effects.total_weight
            gap = effect.missing_effect - effect.values @ effect.grid_shares
            if 2 * share * (1 - share) * (gap @ gap) > pooled_importance(effect) ** 2:
                label += " (mostly where it is missing)"
        return label

    def _decisions(self, n_rows: int) -> Sentence:
        """Return that ``n_rows`` flip and, of two classes, in which direction."""
        found, own = self.found, self.found.curves["new"]
        assert found.flipped_share is not None and found._n_gained is not None
        n_up, rows = int(found._n_gained[0]), counted(n_rows, "row")
        share = percent(found.flipped_share, 1)
        text = f"the decision flips in {self.new} for {rows} ({share})"
        if not n_rows:
            text = f"no decision flips in {self.new}"
        elif len(own.output_names) == 1:
            low, high = "downward", "upward"
            if own.classes:
                others = [name for name in own.classes if name != own.output_names[0]]
                low = f"to {others[0]!r}" if len(others) == 1 else "to another class"
                high = f"to {own.output_names[0]!r}"
            text += f": {n_up:,} {high}, and {n_rows - n_up:,} {low}"
        if found.threshold is not None:
            text = f"at a threshold of {figure(100 * found.threshold, 6)}%, {text}"
        numbers = {"n_flipped": n_rows, "flipped_share": found.flipped_share}
        return Sentence("decisions", f"{text}.", numbers)

    def _loss(self) -> Sentence:
        """Return how the loss changes, and whether chance could account for it."""
        found, name, old, new = self.found, self.found.loss, self.old, self.new
        fields = ["old_loss", "new_loss", "loss_change", "loss_change_std"]
        numbers = {key: float(getattr(found, key)) for key in [*fields, "loss_p_value"]}
        losses = np.array([found.old_loss, found.new_loss])
        if name == "mean squared error":  # whose root is in the response's units
            name, losses = "root mean squared error", np.sqrt(losses)
        before, after = _apart(losses, 3)
        at = " at zero offset" * any(e._at_zero_offset for e in found.curves.values())
        change = f"the {name}{at} goes from {before} to {after}"
        text = f"neither {old} nor {new} is clearly better: {change}, "
        if numbers["loss_p_value"] <= _LEVEL:
            verdict = "worse" if numbers["loss_change"] > 0 else "better"
            text = f"{new} predicts {verdict} than {old}: {change}."
        elif np.isnan(numbers["loss_change_std"]):
            text += "but one row or group cannot rule out chance."
        else:
            text += "which is within chance."
        return Sentence("loss_change", text, numbers)

    def _sizes(self, values: Sequence[float]) -> list[str]:
        """Return differences without their signs; of probabilities, in points."""
        if self.found.curves["new"]._bare_scale != "probability":
            return _apart(np.abs(values), 3)
        points = _apart(100 * np.abs(values), 2)
        return [in_points(text) for text in points]

    def _shifts(self, values: Sequence[float], beside: float) -> Iterator[str]:
        """Yield differences as "0.3 lower", or in words if slight ``beside`` one."""
        for value, size in zip(values, self._sizes(values), strict=True):
            if abs(value) > _SLIGHT * beside:
                yield f"{size} {'higher' if value > 0 else 'lower'}"
            else:
                yield "about the same" if value else "the same"


def _apart(values: Array, least: int) -> list[str]:
    """Return figures of the ``least`` digits, or of up to six that tell them apart."""
    options = [[figure(value, n) for value in values] for n in range(least, 7)]
    return next((one for one in options if len(set(one)) == len(one)), options[0])

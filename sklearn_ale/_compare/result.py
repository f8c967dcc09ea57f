"""What changes between two models: as numbers, and in sentences."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.effect import Effect, pooled_importance
from .._ale.effects import Effects
from .._base.numbers import counted, listed, number, percent, rounded
from .._base.stats import Array
from .._data.containers import make_frame
from .._results.base import Stored
from .._results.tables import stack
from .._subgroups.segments import Segments

_NAMED = 3  # the most terms, segments or outputs that a sentence names
_WEAK = 0.2  # of the strongest term's importance, below which a term is not named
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
    The new model's prediction is 50 higher on every one of the 200 rows.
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
        sentences = [self._size_sentence()]
        if not self._is_constant:
            sentences += self._segment_sentences(labels)
            sentences += self._curve_sentences(labels or {})
        if self.flipped is not None and (self.distance or len(self.flipped)):
            sentences.append(self._decision_sentence())
        if self.loss is not None and (self.distance or self.loss_change):
            sentences.append(self._loss_sentence())
        return sentences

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
        rows = [
            {
                "term": effect.label,
                "output": output,
                **{name: own[key].importance[i] for name, own in self.curves.items()},
                "difference": effect.importance[i],
                "missing_difference": _at_missing(effect)[i],
            }
            for key, effect in self.effects.items()
            for i, output in enumerate(self.effects.output_names)
        ]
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

    def _size_sentence(self) -> str:
        """Return how far the responses are apart, on average and row by row."""
        subject, shifts = self.curves["new"]._subject, self.effects.mean_prediction
        rows = f"{self.n_samples:,} rows"
        if not self.distance:
            return f"The two models give the same {subject} on all {rows}."
        if len(shifts) > 1:
            order = np.argsort(-self.distances, kind="stable")[:_NAMED]
            own = self.curves["new"]
            names = [f"{'class ' * bool(own.classes)}{n!r}" for n in own.output_names]
            parts = [
                f"{names[i]} ({_number(self.distances[i])}; "
                f"{_higher(shifts[i], self.distances[i])} on average)"
                for i in order
                if self.distances[i]
            ]
            return (
                f"On {rows}, the models' {len(shifts)} outputs differ in {subject} by "
                f"{_number(self.distance)} (root mean square), most of all for "
                f"{listed(parts)}."
            )
        higher = _higher(self.shift, self.distance)
        if self._is_constant:
            return f"The new model's {subject} is {higher} on every one of the {rows}."
        return (
            f"On {rows}, the new model's {subject} is {higher} on average, and differs "
            f"from the old one's by {_number(self.distance)} (root mean square)."
        )

    def _curve_sentences(self, labels: Mapping[Any, str]) -> Iterator[str]:
        """Yield which effects change most, and how much of the difference they show."""
        effects = [self.effects[key] for key in self._ranked_terms()[:_NAMED]]
        if not effects or not (most := pooled_importance(effects[0])):
            yield "None of the effects that were computed changes."
            return
        parts = []
        for effect in effects:
            if (importance := pooled_importance(effect)) >= _WEAK * most:
                is_missing = _is_about_missing(effect, self.effects.total_weight)
                where = ", mostly where it is missing" * is_missing
                # A mean over the outputs, as the distance is, and not their sum.
                size = _number(importance / len(self.distances) ** 0.5)
                parts.append(f"{_term(effect, labels)} ({size}{where})")
        opening = "The effect that changes most is that"
        if len(parts) > 1:
            opening = "The effects that change most are those"
        r2 = self.effects.r2
        share = percent(r2) if r2 >= 0.005 else "none"
        yield f"{opening} of {listed(parts)}, by the standard deviation of the change."
        subject = {1: "It shows", 2: "The two effects together show"}.get(
            len(self.effects), f"All {len(self.effects)} effects together show"
        )
        yield f"{subject} {share} of the variance of the difference."

    def _segment_sentences(self, labels: Mapping[Any, str] | None) -> Iterator[str]:
        """Yield a sentence for each of the strongest segments."""
        what = "new less old" if len(self.distances) == 1 else "a row's distance"
        for segment in self.segments[:_NAMED]:
            size = max(abs(segment.mean), abs(segment.mean_elsewhere))
            yield (
                f"Where {segment.describe(labels)} ({percent(segment.share, 1)} of the "
                f"rows), {what} is {_number(segment.mean, size)} on average, against "
                f"{_number(segment.mean_elsewhere, size)} elsewhere."
            )
        if not self.segments:
            yield "No segment was confirmed in which the difference is unusual."

    def _decision_sentence(self) -> str:
        """Return how many decisions flip and, of two classes, in which direction."""
        assert self.flipped is not None and self.flipped_share is not None
        assert self._n_gained is not None
        at = "" if self.threshold is None else f" at a threshold of {self.threshold:g}"
        if not (n_rows := len(self.flipped)):
            return f"No decision flips{at}."
        share = percent(self.flipped_share, 1)
        text = f"The decision flips{at} for {counted(n_rows, 'row')} ({share})"
        own = self.curves["new"]
        if len(own.output_names) > 1:
            return f"{text}."
        low, high = "downward", "upward"
        if own.classes:
            others = [name for name in own.classes if name != own.output_names[0]]
            low = f"to {others[0]!r}" if len(others) == 1 else "to another class"
            high = f"to {own.output_names[0]!r}"
        n_up = int(self._n_gained[0])
        return f"{text}: {n_up:,} {high}, and {n_rows - n_up:,} {low}."

    def _verdict(self) -> str | None:
        """Return "better" or "worse", of the new model; None if it may be chance."""
        assert self.loss_change is not None and self.loss_p_value is not None
        word = "worse" if self.loss_change > 0 else "better"
        return word if self.loss_p_value <= _LEVEL else None

    def _loss_sentence(self) -> str:
        """Return how the loss changes, and whether chance could account for it."""
        change, error = self.loss_change, self.loss_change_std
        assert change is not None and error is not None
        assert self.old_loss is not None and self.new_loss is not None
        verdict = "which is within chance"
        if better := self._verdict():
            verdict = f"so the new model is {better} here"
        is_offset = any(e._at_zero_offset for e in self.curves.values())
        old, new = number(self.old_loss), number(self.new_loss)
        text = (
            f"The {self.loss}{' at zero offset' * is_offset} goes from {old} to {new}"
        )
        if np.isnan(error):
            return f"{text}. One row or group cannot tell whether that is chance."
        return (
            f"{text}: a change of {'+' * (change > 0)}{_number(change)} with a "
            f"standard error of {_number(error)}, {verdict}."
        )


def _at_missing(effect: Effect) -> Array:
    """Return the effect of a missing value, or NaN if it has none: (n_outputs,)."""
    if effect.missing_effect is None:
        return np.full(len(effect.values), np.nan)
    return effect.missing_effect


def _is_about_missing(effect: Effect, total_weight: float) -> bool:
    """Tell whether missing values make over half of a main effect's variance."""
    if effect.missing_effect is None or not effect.n_samples:
        return False
    share = effect.missing_count / total_weight
    gap = effect.missing_effect - effect.values @ effect.grid_shares
    return bool(2 * share * (1 - share) * (gap @ gap) > pooled_importance(effect) ** 2)


def _term(effect: Effect, labels: Mapping[Any, str]) -> str:
    """Return a term's label, in quotes if its commas would run into a list's."""
    label = effect._label(labels)
    return f'"{label}"' if "," in label else label


def _number(value: float, beside: float = 0.0) -> str:
    """Write three digits, and 0 for what is a ten-thousandth of ``beside`` or less."""
    return number(rounded(value, 3) if abs(value) > 1e-4 * beside else 0.0)


def _higher(shift: float, distance: float) -> str:
    """Write a shift with its direction, such as "0.3 lower"."""
    if (size := _number(abs(shift), distance)) == "0":
        return "the same"
    return f"{size} {'higher' if shift > 0 else 'lower'}"

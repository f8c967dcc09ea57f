"""The result of ``rank_interactions``: pairs, in the order of what they add."""

from collections.abc import Hashable
from dataclasses import dataclass
from html import escape

import numpy as np

from .._ale.effects import Effects
from .._results.tables import Columns, stack

_SHOWN_DOUBTFUL = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankedPairs(Effects):
    """The pairs that add most to the main effects, in the order of their choice.

    It is an :class:`Effects` that holds pairs only. So its own ``r2`` and ``predict``
    are those of the pairs without any main effect, and say little: read ``r2_gain``.

    Attributes
    ----------
    r2_gain : dict of term to float
        How much each pair raises the surrogate's ``r2`` on the rows of ``X``, over the
        candidates' main effects and the pairs before it. It is pooled over the outputs.
    main_effects_r2 : float
        The ``r2`` of the candidates' main effects alone.
    left_out : dict of term to str
        Each pair that is not ranked, with the reason. A pair is in neither if one of
        its features has the same effect on every row, and so interacts with nothing.
    doubtful : tuple of terms
        The pairs in ``left_out`` that may matter all the same: those that cannot be
        computed, and those whose surface is large but does not fit the rows.

    See Also
    --------
    rank_interactions : The function that returns it.

    Examples
    --------
    >>> from itertools import product
    >>> from sklearn_ale import rank_interactions
    >>> X = list(product([-1, 1], repeat=2))
    >>> pairs = rank_interactions(lambda X: [a * b + a for a, b in X], X)
    >>> pairs.main_effects_r2, pairs.r2_gain
    (0.5, {(0, 1): 0.5})
    """

    r2_gain: dict[Hashable, float]
    main_effects_r2: float
    left_out: dict[Hashable, str]
    doubtful: tuple[Hashable, ...]

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._left_out_lines()])

    def _repr_html_(self) -> str:
        lines = (f"<p>{escape(line)}</p>" for line in self._left_out_lines())
        return super()._repr_html_() + "".join(lines)

    def _left_out_lines(self) -> list[str]:
        """Return a line for each of the first doubtful pairs, and one for the rest."""
        shown = self.doubtful[:_SHOWN_DOUBTFUL]
        lines = [f"Left out {pair!r}: {self.left_out[pair]}." for pair in shown]
        if n_more := len(self.left_out) - len(shown):
            more = f"{n_more:,}{' more' * bool(shown)} pair{'s' * (n_more > 1)}"
            lines.append(f"Left out {more}: see left_out.")
        return lines

    def _title(self) -> str:
        """Return the printed title, with the R² without and with the pairs."""
        facts = f"r2 = {self.main_effects_r2:.3f} by the main effects"
        if not self:
            return f"No pair adds to the main effects on the {self._subject} ({facts})"
        total = self.main_effects_r2 + sum(self.r2_gain.values())
        facts = ", ".join([facts, f"{total:.3f} with these pairs", *self._facts()])
        return f"Pairs that add most on the {self._subject} ({facts})"

    def _shown(self) -> Columns:
        """Return the printed table: each pair's gain in R², and its importance."""
        rows = [
            {
                "term": effect.label,
                "r2_gain": self.r2_gain[term],
                "importance": np.linalg.norm(effect.importance),
            }
            for term, effect in self.items()
        ]
        return stack(rows, ["term", "r2_gain", "importance"])

    def _summary(self) -> Columns:
        """Return the usual table in the pairs' order, with ``r2_gain`` last."""
        rows = [
            self._summary_row(term, output) | {"r2_gain": gain}
            for term, gain in self.r2_gain.items()
            for output in range(len(self.output_names))
        ]
        return stack(rows, [*self._summary_names(), "r2_gain"])

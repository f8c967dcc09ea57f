"""Several results side by side: groups of rows, folds, or different models."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from .._base.checks import check_choice
from .._base.stats import Array
from .._data.column import object_array
from .._data.containers import make_frame
from .._results.base import Stored
from .._results.tables import Columns, Printed, as_frame, format_cell, stack
from .derived import disagreement, mean_effect, merge_levels
from .effect import Effect, pooled_importance
from .effects import Effects

MemberKind = Literal["results", "groups", "folds", "regions"]


@dataclass(init=False, eq=False, repr=False)
class EffectsCollection(Stored, Printed, dict[Any, Effects]):
    """A dict of label to :class:`Effects`, which compares its members.

    Build one from any results, such as a champion's and a challenger's. Terms are
    matched by the names of their features.

    Read more in the :ref:`User Guide <comparing>`.

    Parameters
    ----------
    members : dict of label to Effects
        The results.
    kind : {"results", "groups", "folds", "regions"}, default="results"
        What the members are. Folds are drawn around their mean.
    name : str, default=None
        What tells them apart, such as the column that made the groups.

    Attributes
    ----------
    kind : str
        As given.
    name : str or None
        As given.
    note : str or None
        How the values of ``by`` were binned or pooled, if they were.
    level_orders : dict of str to ndarray
        The levels of each categorical feature, in the order that the members share.
    deciles : dict of str to ndarray
        Each numeric feature's deciles over all rows, for groups and folds.

    See Also
    --------
    effects_by_group : One member for each group of rows.
    effects_by_fold : One member for each fold of a cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import EffectsCollection, accumulated_local_effects
    >>> X = np.array([[-1.0, 1], [-1, -1], [1, 1], [1, -1]])
    >>> old = accumulated_local_effects(lambda X: X @ [3, 1], X)
    >>> new = accumulated_local_effects(lambda X: X @ [3, 2], X)
    >>> EffectsCollection({"old": old, "new": new})
    Importance on the prediction, in 2 results
    term  old  new  disagreement
    x1      1    2           0.5
    x0      3    3             0
    """

    kind: MemberKind
    name: str | None
    note: str | None
    level_orders: dict[str, Array]
    deciles: dict[str, Array]

    def __init__(
        self,
        members: Mapping[Any, Effects],
        *,
        kind: MemberKind = "results",
        name: str | None = None,
    ) -> None:
        check_choice(kind, "kind", get_args(MemberKind))
        if isinstance(members, Effects) or not (
            isinstance(members, Mapping)
            and members
            and all(isinstance(member, Effects) for member in members.values())
        ):
            raise TypeError(
                "members must be a dict of {label: result}, each a result of "
                f"accumulated_local_effects; got {type(members).__name__}."
            )
        super().__init__(members)
        self.kind, self.name, self.note = kind, name, None
        self.level_orders = self._merge_level_orders()
        self.deciles = {}

    @property
    def sizes(self) -> dict[Any, float]:
        """The weight of each member's rows: their number, if they had no weights."""
        return {label: member.total_weight for label, member in self.items()}

    def mean(self) -> dict[Hashable, Effect]:
        """Average the members' effects, each only where it has rows.

        If the members' references differ, the mean has none and is centred. Among
        groups and folds, which share one, a member that does not reach it is no
        obstacle.

        Returns
        -------
        effects : dict of term to Effect
            The mean of each term of the first member, on a grid that spans them all.
        """
        if not self._is_comparable():
            raise ValueError(
                "The members are on different scales, or know different classes, so "
                "they have no mean. Use one link, and stratified folds."
            )
        by_name, first = self._by_name(), next(iter(self.values()))
        return {
            term: mean_effect(
                list(by_name[name].values()),
                self.deciles,
                share_reference=self.kind != "results",
            )
            for term, name in first.term_names().items()
        }

    def summary(self) -> Any:
        """Tabulate the terms, those on which the members disagree most first.

        Returns
        -------
        frame : dataframe
            A row for each ``term``, with a column for each member that holds its
            importance, pooled over the outputs. ``disagreement`` is the standard
            deviation between the members' effects, in the units of importance. It
            is NaN unless two members have the term, on one scale and common ground.
            It compares centred curves, so two more columns hold the rest.
            ``missing_disagreement`` is the same for the effects of a missing value.
            ``shift``, the same in every row, is the second member's mean response
            less the first's. Of more members it is that of the two, and of several
            outputs that of the one, for which it is largest in size. ``scale`` names
            the members' scale, or all that they have.
        """
        table = self._summary()
        scales = ", ".join(dict.fromkeys(member.scale for member in self.values()))
        name = _take_name("scale", set(table))
        table[name] = object_array([scales] * len(table["term"]))
        return make_frame(table, self._library)

    def to_frame(self, **options: Any) -> Any:
        """Return all members' values in tidy, long form.

        Parameters
        ----------
        **options : dict
            As for :meth:`Effects.to_frame`.

        Returns
        -------
        frame : dataframe
            The members' tables, one below the other, with a column ``member``.
        """
        return as_frame(stack(self._tables("member", **options)), self._library)

    def _tables(self, header: str, **options: Any) -> list[dict[str, Array]]:
        """Return each member's long table, after a column that holds its label."""
        return [
            {header: object_array([label] * len(table["term"])), **table}
            for label, member in self.items()
            for table in [member._long_form(**options)]
        ]

    @property
    def _library(self) -> str:
        return next(iter(self.values()))._library

    def _by_name(self) -> dict[Hashable, dict[Any, Effect]]:
        """Return {a term's name: {a member's label: its effect}}, for all terms."""
        found: dict[Hashable, dict[Any, Effect]] = {}
        for label, member in self.items():
            for term, name in member.term_names().items():
                found.setdefault(name, {})[label] = member[term]
        return found

    def _merge_level_orders(self) -> dict[str, Array]:
        """Return each categorical feature's levels, in one order for all members."""
        orders: dict[str, list[Array]] = {}
        for effect in (e for member in self.values() for e in member.values()):
            for axis in effect._axes:
                if axis.is_categorical:
                    orders.setdefault(axis.meaning.name, []).append(axis.points)
        return {name: merge_levels(levels) for name, levels in orders.items()}

    def _is_comparable(self) -> bool:
        """Tell whether all members have the same scale and outputs."""
        kinds = {(m._bare_scale, *map(str, m.output_names)) for m in self.values()}
        return len(kinds) == 1

    def _title(self) -> str:
        """Return the line above the printed table: the scale, the members, any note."""
        scale = next(iter(self.values()))._subject
        members = f"{len(self)} {self.kind}" + f" by {self.name}" * bool(self.name)
        title = f"Importance on the {scale}, in {members}"
        if not self._is_comparable():
            title = f"Importance in {members}, whose scales or outputs differ"
        elif self.kind == "results" and abs(shift := self._shift()) > self._rounding:
            most = "up to " * (sum(len(m.output_names) for m in self.values()) > 2)
            title += f", whose means differ by {most}{format_cell(abs(shift))}"
        return f"{title}. {self.note}" if self.note else title

    def _shift(self) -> float:
        """Return the widest gap in mean response: the later member less the other."""
        if len(self) < 2 or not self._is_comparable():
            return np.nan
        means = np.array([member.mean_prediction for member in self.values()])
        own = means[:, np.ptp(means, axis=0).argmax()]
        first, second = sorted([own.argmin(), own.argmax()])
        return float(own[second] - own[first])

    @property
    def _rounding(self) -> float:
        """The size below which two members' values may differ by rounding alone."""
        effects = (effect for member in self.values() for effect in member.values())
        return 2 * max((effect.rounding.max() for effect in effects), default=0.0)

    def _shown(self) -> Columns:
        """Return the summary less the shift, which the title has, and blank columns."""
        *columns, missing, _ = self._summary().items()
        return dict(columns + [missing] * bool((missing[1] > self._rounding).any()))

    def _summary(self) -> dict[str, Array]:
        """Return a row for each term: its importance in each member, and their gaps.

        The term on which the members disagree most comes first.
        """
        taken = {"term", "disagreement"}
        headers = {label: _take_name(str(label), taken) for label in self}
        missing = _take_name("missing_disagreement", taken)
        shift = _take_name("shift", taken)
        rows, comparable, gap = [], self._is_comparable(), self._shift()
        for held in self._by_name().values():
            effects = list(held.values())
            row: dict[str, Any] = {"term": effects[0].label, shift: gap}
            row |= {headers[label]: pooled_importance(e) for label, e in held.items()}
            row["disagreement"] = disagreement(effects) if comparable else np.nan
            row[missing] = _missing_disagreement(effects) if comparable else np.nan
            rows.append(row)
        rows.sort(key=lambda row: -np.nan_to_num(row[missing]))  # which settles ties
        rows.sort(key=lambda row: -np.nan_to_num(row["disagreement"], nan=-1))
        return stack(rows, ["term", *headers.values(), "disagreement", missing, shift])


def _take_name(name: str, taken: set[str]) -> str:
    """Return a column's name, lengthened until it is not in ``taken``, and add it."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _missing_disagreement(effects: list[Effect]) -> float:
    """Return the standard deviation between main effects at a missing value, or NaN.

    Each is measured from its own curve's mean, whatever its reference.
    """
    gaps = [
        effect.missing_effect - effect.values @ effect.grid_shares
        for effect in effects
        if effect.missing_effect is not None
    ]
    return float(np.sqrt(np.var(gaps, axis=0).sum())) if len(gaps) > 1 else np.nan

"""The series of an ALE figure: their colours and their names."""

from dataclasses import dataclass
from itertools import count

from ..._ale.effects import Effects
from ..common.panel_grid import PanelGrid
from ..common.shown_outputs import ShownOutput, quantity
from ..common.style import Style, dashes, series_style
from .ale_options import ALEPlotOptions
from .shown_members import Member

FOLD_STYLE: Style = {"alpha": 0.35, "linewidth": 0.9}


@dataclass(eq=False)
class Series:
    """One output of one member, which looks the same in every panel."""

    member: Member
    output: ShownOutput
    label: str | None
    style: Style
    options: ALEPlotOptions

    @property
    def scale(self) -> str:
        """What its values are, such as "odds ratio"."""
        return _scale_in(self.member.effects, self.options)

    @property
    def quantity(self) -> str:
        """Its scale, with the output's name if its member draws only that one."""
        return quantity(self.member.effects, self.member.outputs, self.scale)

    @property
    def quantity_of_output(self) -> str:
        """Its scale with its output's name, such as "log-odds of class 2"."""
        return quantity(self.member.effects, [self.output], self.scale)


def _scale_in(effects: Effects, options: ALEPlotOptions) -> str:
    """Return the words for a result's values in a plot, such as "odds ratio"."""
    return effects._scale_in(options.units if options.kind == "effect" else "effect")


def series_of(grid: PanelGrid) -> list[Series]:
    """Return the series of every display that has drawn in a grid."""
    return [item for item in grid.history if isinstance(item, Series)]


def make_series(
    members: list[Member],
    options: ALEPlotOptions,
    grid: PanelGrid | None = None,
    *,
    are_models: bool = False,
) -> list[Series]:
    """Return a series, with its label and style, for each output of each member.

    Members differ by colour and their outputs by dashes; the outputs of a lone member
    differ by colour. With ``are_models``, members of one output differ by both.

    With a ``grid``, the colours go on from those that it has used. Without one they
    start anew, for series that only one panel has.
    """
    earlier = [] if grid is None else series_of(grid)
    is_one = len(members) == 1 or members[0].is_fold
    by_output = (
        is_one and not (grid and grid.n_styles)
    ) or options.kind == "importance"
    # Models are told apart in print too, unless the dashes stand for their outputs.
    dashed = are_models and not by_output and len(members[0].outputs) == 1
    styles = (
        series_style(i, options.colors)
        if grid is None
        else grid.next_style(options.colors, dashed=dashed)
        for i in count()
    )
    scales = {member: _scale_in(member.effects, options) for member in members}
    scales_differ = len(set(scales.values())) > 1
    taken = {series.label for series in earlier}
    added: list[Series] = []
    for member in members:
        n_outputs = len(member.outputs)
        if is_one and added:  # folds share the colours of their mean
            pass
        elif by_output or n_outputs == 1:
            looks = [next(styles) for _ in range(n_outputs)]
        else:
            first = next(styles)
            looks = [first | dashes(i) for i in range(n_outputs)]
        for output, look in zip(member.outputs, looks, strict=True):
            label = _label(member, output, scales[member] if scales_differ else None)
            while label is not None and label in taken:
                label += " (overlaid)"
            style = look | (FOLD_STYLE if member.is_fold else {})
            added.append(Series(member, output, label, style, options))
    return added


def _label(member: Member, output: ShownOutput, scale: str | None) -> str | None:
    """Return a series' name, such as "forest (80 rows), class 2", or ``None``.

    It is the member's label, then in brackets any ``scale`` and size, then the output
    if the member has several. It is ``None`` if all of those are empty.
    """
    notes = [scale, member.size]
    name = member.label
    if any(notes):
        name = f"{name} ({', '.join(filter(None, notes))})"
    parts = [name, output.label if len(member.outputs) > 1 else None]
    return ", ".join(part for part in parts if part is not None) or None


def shown_quantity(series: list[Series]) -> str:
    """Return the words for what all these series measure, for their common axis.

    That is their ``quantity`` if they share it, or else their ``scale``, or else
    "response (scales differ)".
    """
    scales = {s.scale for s in series}
    bare = {scale.removesuffix(" at zero offset") for scale in scales}
    for names in ({s.quantity for s in series}, scales, bare):
        if len(names) == 1:
            return names.pop()
    return "response (scales differ)"


def legend_label(series: Series, among: list[Series]) -> str | None:
    """Return a series' label, with its ``quantity`` unless the axis names that.

    The axis is common to the series ``among``. The quantity goes in brackets, unless
    the label has the scale already. A series without a label gets the bare quantity, or
    ``None`` if the axis names it.
    """
    label = series.label
    if series.quantity == shown_quantity(among) or series.scale in (label or ""):
        return label
    return series.quantity if label is None else f"{label} ({series.quantity})"

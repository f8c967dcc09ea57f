"""The sentence that says how much of the model an ALE figure shows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..common.figure_options import ColumnOptions
from ..common.panel_grid import PanelGrid
from ..common.text import percent
from .shown_members import Member

_MAX_LISTED = 4  # more shares than this are given as a range


@dataclass(frozen=True)
class Share:
    """The share of its model's variance (``r2``) that one member's terms show.

    The other fields are what the caption must say beside it.
    """

    label: str | None
    # The terms in words, to tell apart several calls that fill one figure.
    terms: str
    r2: float
    scale: str
    # The number of terms in ``r2``, if some of them are not drawn.
    n_computed: int | None
    # The result's ``max_samples_per_bin``; 0 if all rows were used.
    cap: int
    is_fold: bool
    only_pairs: bool


def share_of(
    member: Member, drawn: Sequence[Hashable], columns: ColumnOptions
) -> Share:
    """Return a ``Share``: the R² that the caption quotes for a member, and its notes.

    The R² is the share of the model's variance that all the member's computed terms
    show: for its one drawn output, or else for all together. ``drawn`` are the terms
    that have a panel or a bar. They set only ``n_computed``, not the R².
    """
    effects, r2 = member.effects, member.effects.r2
    if effects and len(member.outputs) == 1 < len(effects.output_names):
        i = member.outputs[0].index
        weakest = min(reversed(list(effects)), key=lambda t: effects[t].importance[i])
        r2 = effects.cumulative_r2[weakest][i]
    names = [e._label(columns.labels) for e in member.terms.values()]
    return Share(
        label=member.label,
        terms=", ".join(names) if len(names) < 3 else f"{len(names)} terms",
        r2=r2,
        scale=effects.scale,
        n_computed=None if set(member.terms) <= set(drawn) else len(effects),
        cap=max((e.max_samples_per_bin or 0 for e in effects.values()), default=0),
        is_fold=member.is_fold,
        only_pairs=all(len(effect.features) == 2 for effect in effects.values()),
    )


def shares_of(grid: PanelGrid) -> list[Share]:
    """Return the ``Share`` of every member that any display has drawn in a grid."""
    return [item for item in grid.history if isinstance(item, Share)]


def describe_shares(grids: Sequence[PanelGrid], *, has_regions: bool) -> str:
    """Return the caption's first sentence, for all the grids of a figure.

    It reads, for example, "These terms show 93% of the variance of the log-odds". With
    ``has_regions``, its subject is "Without regions, all main effects". It has no share
    if the response is constant or all terms are pairs. It ends with the limit on the
    rows of a bin, if they were sampled.
    """
    shares = list(dict.fromkeys(share for grid in grids for share in shares_of(grid)))
    scales = {share.scale for share in shares}
    scale = scales.pop() if len(scales) == 1 else "response"
    varying = [share for share in shares if not np.isnan(share.r2)]
    if not varying:
        return f"The {scale} is constant on these rows"
    counts = {share.n_computed for share in shares}
    subject = "These terms"
    if has_regions:
        subject = "Without regions, all main effects"
    elif counts != {None}:
        subject = f"All {counts.pop()} terms" if len(counts) == 1 else "All terms"
    amount = _amount(varying, is_alone=len(shares) == 1, by_terms=len(grids) > 1)
    text = f"{subject} show {amount} of the variance of the {scale}"
    if all(share.only_pairs for share in shares):
        # Pairs only correct the main effects, so their own share would say nothing.
        text = f"Interactions on the {scale}, beyond the main effects"
    cap = max(share.cap for share in shares)
    return f"{text}; sampled, at most {cap:,} rows a bin" if cap else text


def _amount(shares: list[Share], *, is_alone: bool, by_terms: bool) -> str:
    """Return the shares in words: "93% (old), 88% (new)", or a range, "88% to 93%".

    The range is for shares that are all folds, or more than ``_MAX_LISTED``; ends that
    read the same are given once. Otherwise each share, even a single one, has its name
    in brackets, unless ``is_alone``. ``by_terms``, if the shares are of different
    terms, adds those to each name, or ", one by one," to a range. Scales that differ
    are named too.
    """
    values = [share.r2 for share in shares]
    by_terms &= len({share.terms for share in shares}) > 1
    if len(shares) > _MAX_LISTED or all(share.is_fold for share in shares):
        ends = dict.fromkeys([_percent(min(values)), _percent(max(values))])
        return " to ".join(ends) + ", one by one," * by_terms
    by_scale = len({share.scale for share in shares}) > 1
    names = [
        ", ".join(filter(None, [s.label, s.terms * by_terms, s.scale * by_scale]))
        for s in shares
    ]
    return ", ".join(
        _percent(value, "" if is_alone else name)
        for value, name in zip(values, names, strict=True)
    )


def _percent(r2: float, name: str = "") -> str:
    """Return "93%" or "93% (name)", or "none (name, R² = −0.12)" if it is negative.

    A negative ``r2`` that rounds to zero is "0%".
    """
    is_none = r2 <= -0.005
    notes = ", ".join(filter(None, [name, f"R² = −{-r2:.2f}" * bool(is_none)]))
    return ("none" if is_none else percent(max(r2, 0))) + f" ({notes})" * bool(notes)

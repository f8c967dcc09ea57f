"""The sentence that says how much of the model an ALE figure shows."""

from typing import NamedTuple

import numpy as np

from .ale_sources import Source
from .text import percent


class Statement(NamedTuple):
    label: str | None
    r2: float
    scale: str
    cap: int  # on the rows in a bin; 0 if all were used
    is_fold: bool
    only_pairs: bool


def state(source: Source) -> Statement:
    effects, r2 = source.effects, source.effects.r2
    if effects and len(source.views) < len(effects.output_names):
        output = source.views[0].index
        weakest = min(
            reversed(list(effects)), key=lambda t: effects[t].importance[output]
        )
        r2 = effects.cumulative_r2[weakest][output]
    cap = max((e.max_samples_per_bin or 0 for e in effects.values()), default=0)
    only_pairs = all(len(effect.features) == 2 for effect in effects.values())
    return Statement(source.label, r2, effects.scale, cap, source.is_fold, only_pairs)


def caption(statements: list[Statement]) -> str:
    scales = {statement.scale for statement in statements}
    scale = scales.pop() if len(scales) == 1 else "response"
    shares = [statement.r2 for statement in statements]
    if np.isnan(shares).all():
        return f"The {scale} is constant on these rows"
    if all(statement.is_fold for statement in statements):
        ends = dict.fromkeys([_share(np.nanmin(shares)), _share(np.nanmax(shares))])
        amount = " to ".join(ends)
    else:
        amount = ", ".join(
            _share(s.r2) + (f" ({s.label})" if len(shares) > 1 and s.label else "")
            for s in statements
            if not np.isnan(s.r2)  # a constant model has no variance to show
        )
    text = f"These terms show {amount} of the variance of the {scale}"
    if all(statement.only_pairs for statement in statements):
        # Without the main effects that they correct, their share would say nothing.
        text = f"Interactions on the {scale}, beyond the main effects"
    cap = max(statement.cap for statement in statements)
    return f"{text}; sampled, at most {cap:,} rows a bin" if cap else text


def _share(r2: float) -> str:
    return percent(max(r2, 0)) if r2 > -0.005 else f"none (R² = {r2:.2f})"

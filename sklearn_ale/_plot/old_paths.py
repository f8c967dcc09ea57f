"""The modules of earlier releases that pickled displays and figures still name.

A pickle finds a class by its module and name. Each old module gets a stand-in in
``sys.modules``, which hands out the class from where it is now.
"""

import sys
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from .._results.collection import EffectsCollection
from .._results.effects import Effects

OLD_PANEL_ATTRIBUTE = "_sklearn_ale_panel"  # of an Axes that 0.1.0 drew in

# Old module -> the modules that hold its classes now.
_MOVED = {
    # 0.1
    "ale": ["effects.ale_display"],
    "explainability": ["pd.pd_display"],
    "locators": ["common.ticks"],
    # 0.2
    "common.grid": ["common.panel_grid", "common.sizes"],
    "common.notes": ["common.figure_notes"],
    "common.options": ["common.figure_options"],
    "common.outputs": ["common.shown_outputs"],
    "effects.counts": ["effects.count_bars"],
    "effects.display": ["effects.ale_display"],
    "effects.members": ["effects.shown_members"],
    "effects.options": ["effects.ale_options"],
    "h.display": ["h.h_display"],
    "pd.display": ["pd.pd_display"],
    "pd.rows": ["pd.scatter_panels"],
    "pd.scores": ["pd.score_panels"],
}
# The modules of 0.1 whose classes only held state for overlays, and are gone.
_GONE = (
    "ale_series",
    "ale_sources",
    "bars",
    "board",
    "caption",
    "curves",
    "outputs",
    "ruler",
)


class OldState:
    """Stands in for a class of 0.1 that is gone, so that an old figure still loads."""

    def __new__(cls, *fields: Any) -> "OldState":  # a named tuple passes its fields
        return super().__new__(cls)


class _OldModule(ModuleType):
    """The stand-in for one old module. It imports late, since most need matplotlib."""

    def __getattr__(self, name: str) -> Any:
        old = self.__name__.removeprefix(f"{__package__}.")
        # Tools that search every module for `__file__` or the like must import nothing.
        if name.lstrip("_")[:1].isupper():
            if old in _GONE:
                return OldState
            for new in _MOVED[old]:
                if hasattr(module := import_module(f".{new}", __package__), name):
                    return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


def register() -> None:
    """Make every old module importable."""
    for name in (*_MOVED, *_GONE):
        sys.modules[f"{__package__}.{name}"] = _OldModule(f"{__package__}.{name}")


def move_origin_to_effects(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of an ALE display of 0.1, in the present format.

    0.1 kept beside the results, in ``_origin``, whether they are folds or groups and
    which terms get no panel. Now the results hold that themselves.
    """
    origin, effects = state.pop("_origin"), state["effects"]
    hidden = tuple(origin.hidden)
    if isinstance(effects, Effects):
        return state | {"effects": replace(effects, _auxiliary=hidden)}
    if origin.are_folds or origin.level_orders or origin.deciles:
        effects = EffectsCollection(
            {label: replace(e, _auxiliary=hidden) for label, e in effects.items()},
            kind="folds" if origin.are_folds else "groups",
            name=origin.group_name,
        )
        effects.level_orders, effects.deciles = origin.level_orders, origin.deciles
    return state | {"effects": effects}

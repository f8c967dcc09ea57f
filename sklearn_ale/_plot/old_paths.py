"""The modules and classes of 0.1.0 that its pickled displays and figures name."""

import sys
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from .._results.collection import EffectsCollection
from .._results.effects import Effects

OLD_PANEL_ATTRIBUTE = "_sklearn_ale_panel"  # of an Axes that 0.1.0 drew in

# Old module -> class -> where it is now. ``None`` is state kept for overlays.
_CLASSES: dict[str, dict[str, str | None]] = {
    "ale": {"ALEDisplay": "effects.display.ALEDisplay"},
    "explainability": {"PDExplainabilityDisplay": "pd.display.PDExplainabilityDisplay"},
    "locators": {
        "NumberLocator": "common.ticks.NumberLocator",
        "DateLocator": "common.ticks.DateLocator",
    },
    "ale_series": {"Series": None},
    "ale_sources": {"Origin": None, "Source": None},
    "bars": {"Bars": None},
    "board": {"Board": None, "Panel": None},
    "caption": {"Statement": None},
    "curves": {"Curve": None},
    "outputs": {"View": None},
    "ruler": {"Ruler": None},
}


class OldState:
    """Holds the attributes of an object that nothing draws with any more."""

    def __new__(cls, *fields: Any) -> "OldState":  # a named tuple passes its fields
        return super().__new__(cls)


class _OldModule(ModuleType):
    """Finds its classes on demand, since some need matplotlib."""

    def __getattr__(self, name: str) -> type:
        classes = _CLASSES[self.__name__.rpartition(".")[2]]
        if name not in classes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if (path := classes[name]) is None:
            return OldState
        module, _, new_name = f"{__package__}.{path}".rpartition(".")
        found: type = getattr(import_module(module), new_name)
        return found


def register() -> None:
    for name in _CLASSES:
        sys.modules[f"{__package__}.{name}"] = _OldModule(f"{__package__}.{name}")


def move_origin_to_effects(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade an ALE display's state: its results now know what they are."""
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

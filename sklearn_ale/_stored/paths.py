"""Where the classes and functions that old pickles name are today.

A pickle finds a class by its module and name. To move a module, or a class or function
out of one, add a line to ``MOVED``. Lines chain, so older ones need no change.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

GONE = "_stored.paths:Gone"

# "module" stands for all its classes, and "module:name" for one class or function.
# "folder.*" is any module of a folder that is gone. The new place is "module", or
# "module:name" after a change of name.
MOVED = {
    "_ale:accumulated_local_effects": "_ale.call",
    "_data.conditions": "_subgroups.conditions",
    "_data.date_parts": "_views.periodic",
    "_data.periodic": "_views.periodic",
    "_data.related": "_views.related",
    "_effects.rules": "_subgroups.conditions",
    "_explainability:pd_explainability": "_dependence.explainability",
    "_plot.ale": "_plot.ale_display",
    "_plot.ale_series": GONE,
    "_plot.ale_sources": GONE,
    "_plot.bars": GONE,
    "_plot.board": GONE,
    "_plot.caption": GONE,
    "_plot.common.*": GONE,
    "_plot.common.*:PanelAxes": "_stored.figures:Axes",
    "_plot.common.*:_LegendRoom": "_plot.notes",
    "_plot.common.*:_ScaleWatcher": "_stored.figures:Artist",
    "_plot.common.ticks": "_plot.ticks",
    "_plot.common.ticks:DateLocator": "_stored.figures:AutoDateLocator",
    "_plot.common.ticks:NumberLocator": "_stored.figures:OldLocator",
    "_plot.common.ticks:QuantileScale": "_stored.figures",
    "_plot.common.ticks:RoundLocator": "_stored.figures:OldLocator",
    "_plot.curves": GONE,
    "_plot.effects.*": GONE,
    "_plot.effects.*:ALEDisplay": "_plot.ale_display",
    "_plot.explainability": "_plot.pd_display",
    "_plot.h.*": "_plot.h_display",
    "_plot.locators": "_plot.common.ticks",
    "_plot.outputs": GONE,
    "_plot.pd.*": GONE,
    "_plot.pd.*:PDExplainabilityDisplay": "_plot.pd_display",
    "_plot.row.*": GONE,
    "_plot.row.*:RowDisplay": "_plot.row_display",
    "_plot.ruler": GONE,
    "_report.claims": "_report.content",
    "_report.residuals": GONE,
    "_results.collection": "_ale.collection",
    "_results.effect": "_ale.effect",
    "_results.effects": "_ale.effects",
    "_results.explainabilities": "_dependence.explainability_result",
    "_results.h_statistics": "_dependence.h_result",
    "_results.json_values": "_stored.json_values",
    "_results.model_comparison": "_compare.result",
    "_results.packed": "_dependence.explainability_result",
    "_results.ranked_pairs": "_pairs.function",
    "_results.regions": "_subgroups.region_result",
    "_results.row_explanations": "_rows.result",
    "_results.segments": "_subgroups.segments",
    "_results.units": GONE,
    "_view_types": "_base.view_types",
    "_workflow.report": "_report.report",
}

_ROOT = "sklearn_ale."
_MODULES = {_ROOT + old.partition(":")[0] for old in MOVED}
_FOLDERS = {
    module.rsplit(".", depth)[0]
    for module in _MODULES
    for depth in range(1, module.count("."))
}


class Gone:
    """Stands in for a class that only held what was drawn, so that its holder opens."""

    def __new__(cls, *fields: Any) -> "Gone":  # a named tuple passes its fields
        return super().__new__(cls)


class OldModules(MetaPathFinder, Loader):
    """Imports each module that ``MOVED`` names, and makes it hand out what has moved.

    A module that still exists loads as usual. Any other is made empty.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not {name, _any_beside(name)} & (_MODULES | _FOLDERS):
            return None
        # Asking an earlier finder, or this one's twin after a reload, might never end.
        later = sys.meta_path[sys.meta_path.index(self) :]
        finders = [
            finder
            for finder in later
            if type(finder).__module__ != __name__ and hasattr(finder, "find_spec")
        ]
        found = filter(None, (finder.find_spec(name, path) for finder in finders))
        spec = next(found, None) or ModuleSpec(name, None)
        spec.loader, spec.loader_state = self, spec.loader
        return spec

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec is not None
        if (loader := spec.loader_state) is not None:
            module.__loader__ = spec.loader = loader
            loader.exec_module(module)
        if spec.name in _FOLDERS:  # Python looks for an old module only in a package
            vars(module).setdefault("__path__", [])
        vars(module)["__getattr__"] = partial(_moved, spec.name.removeprefix(_ROOT))


def _any_beside(module: str) -> str:
    """Return the pattern for all modules in a module's folder."""
    return module.rpartition(".")[0] + ".*"


def _moved(module: str, name: str) -> Any:
    """Return the class or function that ``module`` held under ``name``."""
    # Tools that search every module for `__file__` or the like must import nothing.
    is_class = name.lstrip("_")[:1].isupper()
    old = (module, _any_beside(module))
    keys = [f"{own}:{name}" for own in old] + [*old] * is_class
    if (place := next(filter(None, map(MOVED.get, keys)), None)) is None:
        raise AttributeError(f"module {_ROOT + module!r} has no attribute {name!r}")
    new_module, _, new_name = place.partition(":")
    return getattr(import_module(_ROOT + new_module), new_name or name)

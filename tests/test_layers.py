"""The order of imports, which ``doc/contributing.rst`` describes."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_ale

ROOT = Path(sklearn_ale.__file__).parent
# A folder imports only from those before it.
ORDER = [
    *("_base", "_data", "_views"),
    *("_libraries", "_model", "_trees", "_run"),
    *("_results", "_ale", "_refit", "_pairs", "_dependence"),
    *("_subgroups", "_rows", "_compare"),
    *("_plot", "_report", "_workflow", "_stored", "testing"),
]
# A result calls these when it is drawn or stored, and imports them only then.
ON_DEMAND = {"_plot", "_stored"}
# These work on plain arrays, and import only `_base` and each other.
MATHEMATICS = {
    "_ale.main_effect",
    "_ale.surface",
    "_ale.mean_response",
    "_pairs.screening",
    "_dependence.dependence",
    "_subgroups.splits",
    "_subgroups.segment_search",
    "_subgroups.contrasts",
    "_rows.shapley",
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports(module):
    """Yield each of our modules that one imports, and whether it does so at once."""
    tree = ast.parse(MODULES[module].read_text(encoding="utf-8"))
    package = f"sklearn_ale.{module}".rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{source}.{alias.name}".removeprefix("sklearn_ale.")
                if name not in MODULES:
                    name = name.rpartition(".")[0]
                if name:  # and not the package's version
                    yield name, node in tree.body


def folder(module):
    return module.partition(".")[0]


def test_every_folder_has_a_place():
    assert set(map(folder, MODULES)) == set(ORDER)


@pytest.mark.parametrize("own", ORDER)
def test_a_folder_imports_only_from_those_before_it(own):
    later = set(ORDER[ORDER.index(own) + 1 :])
    upward = {
        f"{module} imports {name}"
        for module in MODULES
        if folder(module) == own
        for name, at_once in imports(module)
        if folder(name) in (later if at_once else later - ON_DEMAND)
    }
    assert not upward


@pytest.mark.parametrize("module", sorted(MATHEMATICS))
def test_the_mathematics_imports_only_the_base(module):
    names = {name for name, _ in imports(module)} - MATHEMATICS
    assert set(map(folder, names)) <= {"_base"}

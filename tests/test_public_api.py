"""Checks over every public object."""

import inspect
import re
from pathlib import Path

import pytest

import sklearn_ale
from sklearn_ale import testing

PUBLIC = [
    getattr(module, name)
    for module in (sklearn_ale, testing)
    for name in module.__all__
]
METHODS = [
    getattr(kind, name)
    for kind in PUBLIC
    if inspect.isclass(kind)
    for name in vars(kind)
    if not name.startswith(("_", "set_"))
    and inspect.isroutine(getattr(kind, name, None))
]
CONSTRUCTED = [
    sklearn_ale.ALETransformer,
    sklearn_ale.ALEDisplay,
    sklearn_ale.PDExplainabilityDisplay,
]


@pytest.mark.parametrize(
    "target",
    [*filter(inspect.isfunction, PUBLIC), *METHODS, *CONSTRUCTED],
    ids=lambda t: t.__qualname__,
)
def test_every_parameter_is_documented_in_order(target):
    section = (
        inspect.getdoc(target).partition("Parameters\n----------\n")[2].split("\n\n")[0]
    )
    lines = re.findall(r"^\**(\w[\w, ]*) : ", section, flags=re.MULTILINE)
    documented = [name for line in lines for name in line.split(", ")]
    assert documented == [
        name for name in inspect.signature(target).parameters if name != "self"
    ]


@pytest.mark.parametrize("target", PUBLIC, ids=lambda target: target.__name__)
def test_every_name_is_in_the_reference(target):
    reference = (Path(__file__).parents[1] / "doc" / "reference.rst").read_text()
    assert re.search(rf"\b{target.__name__}$", reference, flags=re.MULTILINE)


@pytest.mark.parametrize("section", ["See Also", "Examples"])
@pytest.mark.parametrize("target", PUBLIC, ids=lambda target: target.__name__)
def test_every_name_has_the_section(target, section):
    assert f"\n{section}\n{'-' * len(section)}\n" in inspect.cleandoc(target.__doc__)

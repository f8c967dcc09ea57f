"""Old pickles find their classes, and JSON keeps every field under a documented key."""

import io
import json
import lzma
import pickle
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import sklearn_ale as sa
from sklearn_ale._results.base import Stored
from sklearn_ale._stored import upgrades
from sklearn_ale._stored.json_format import ATTRIBUTES

HERE = Path(__file__).parent


class NamingUnpickler(pickle.Unpickler):
    """Notes the package's classes and functions that a pickle names."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        if module.startswith("sklearn_ale"):
            self.names.add(f"{module}:{name}")
        return super().find_class(module, name)


def stored_names():
    names = set()
    for path in HERE.glob("format_*/drawn_names.json"):
        names.update(json.loads(path.read_text()))
    for path in HERE.glob("format_*/objects.pickle*"):
        data = path.read_bytes()
        reader = NamingUnpickler(
            lzma.decompress(data) if path.suffix == ".xz" else data
        )
        reader.load()
        names |= reader.names
    return sorted(names)


def pickle_of(name):
    """Return a pickle of the global "module:name"."""
    return "c{}\n{}\n.".format(*name.split(":")).encode()


def test_every_global_that_a_stored_pickle_names_is_found():
    names = stored_names()
    assert "sklearn_ale._workflow.report:ModelReport" in names
    assert "sklearn_ale._plot.ale_series:Series" in names
    for name in [*names, "sklearn_ale._results.json_values:StoredMember"]:
        assert callable(pickle.loads(pickle_of(name))), name


@pytest.mark.slow
def test_an_old_pickle_opens_before_an_import_and_after_a_reload():
    stored = pickle_of("sklearn_ale._plot.effects.display:ALEDisplay")
    program = f"""
import pickle, sys
for _ in range(2):
    print(pickle.loads({stored!r}).__name__)
    for name in [name for name in sys.modules if name.startswith("sklearn_ale")]:
        del sys.modules[name]
"""
    found = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert found.split() == ["ALEDisplay", "ALEDisplay"]


def test_a_moved_module_hands_out_only_its_classes():
    with pytest.raises(AttributeError, match="model_report"):
        pickle.loads(pickle_of("sklearn_ale._workflow.report:model_report"))
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(pickle_of("sklearn_ale._workflow.absent:ModelReport"))


def test_a_pickle_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match="newer sklearn_ale"):
        object.__new__(sa.Effect).__setstate__({"format_version": upgrades.FORMAT + 1})


def test_every_public_result_has_keys():
    public = [getattr(sa, name) for name in sa.__all__]
    results = {k for k in public if isinstance(k, type) and issubclass(k, Stored)}
    assert sa.Effects in results
    assert results <= ATTRIBUTES.keys()


@pytest.mark.parametrize("kind", ATTRIBUTES, ids=lambda kind: kind.__name__)
def test_every_field_has_a_key_that_is_documented(kind):
    names = [field.name for field in fields(kind)]
    if kind is sa.Effect:  # whose axes and values are written in parts
        names = {*names} - {"_axes", "_values"} | {*upgrades.AXIS_FIELDS.values()}
        names |= {"features", "values", *upgrades.MISSING_PARTS}
    assert sorted(ATTRIBUTES[kind].values()) == sorted(names), "see json_format.py"
    guide = HERE.parents[1] / "doc" / "guide" / "storing.rst"
    if not guide.exists():
        pytest.skip("the manual is not here")
    text = guide.read_text(encoding="utf-8")
    is_public = kind.__name__ in sa.__all__
    family = {sa.RankedPairs: [sa.Effects], sa.HPairs: [sa.HStatistics]}
    described = [kind, *family.get(kind, [])] if is_public else []
    lines = [line for member in described for line in member.__doc__.splitlines()]
    entries = [line.split(" : ")[0].strip() for line in lines if " : " in line]
    in_reference = {name for entry in entries for name in entry.split(", ")}
    assert is_public or f"``{kind.__name__}``" in text
    assert not [
        key
        for key in ATTRIBUTES[kind]
        if key.startswith("_") or (key not in in_reference and f"``{key}``" not in text)
    ]

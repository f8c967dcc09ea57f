"""Results as JSON, written from their dataclass fields.

A result, or a part of one, is ``{"type": its class's name, "value": its fields}``. So a
new field needs no code here, and a new result only derives from ``Stored``. Loading
looks the name up among the classes that ``_classes`` lists, and fills a blank instance:
nothing that a file names is imported or called. ``json_values.py`` has the rest.
"""

import json
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import narwhals.stable.v2 as nw

from .._data.conditions import Condition
from .._data.features import AxisMeaning, Coordinate, Feature, Layout
from .._data.related import Ruler
from .._view_types import View
from .json_values import Json, is_value_type, read_value, write_value
from .packed import Packed
from .versions import Versioned

FORMAT = 1  # of the file's layout; each class's fields have a version of their own
_WIDTH = 88  # characters, within which a nested value stays on one line
# What results hold, beside values and other results. Their names are in the format.
_PARTS: list[type] = [AxisMeaning, Coordinate, Feature, Layout, Packed, Ruler]
_PARTS += [*get_args(Condition), *get_args(View)]

Classes = dict[str, type]


class Stored(Versioned):
    """A result that can be written as JSON. It must be a dataclass."""

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """Write the result as JSON, which :func:`load_json` reads.

        The same result always gives the same text, with a line for each curve. It
        holds the grids and levels of ``X``, and any values by row that the result has.

        Read more in the :ref:`User Guide <storing>`.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write the text to, in UTF-8.

        Returns
        -------
        text : str
            Strict JSON, with no bare ``NaN`` or ``Infinity``.
        """
        document = {"sklearn_ale_format": FORMAT, "result": _write(_classes(), self)}
        # Half of a surrogate pair, which a name may hold, exists only as an escape.
        encoded = f"{_lay_out(document)}\n".encode(errors="backslashreplace")
        if path is not None:
            Path(path).write_bytes(encoded)
        return encoded.decode()


def load_json(path_or_text: str | PathLike[str]) -> Any:
    """Read a result that ``to_json`` wrote.

    Unlike a pickle, the file cannot make Python run any code. Later releases read it.

    Read more in the :ref:`User Guide <storing>`.

    Parameters
    ----------
    path_or_text : str or path-like
        A file, or the JSON itself. A string that begins with ``{`` is JSON.

    Returns
    -------
    result : object
        Of the class that was written. It prints, plots and predicts as that did.

    Raises
    ------
    ValueError
        If the text is cut short or damaged, holds no result, or needs a newer release.

    See Also
    --------
    Effects.to_json : Write effects. Every other result has the same method.

    Examples
    --------
    >>> from sklearn_ale import accumulated_local_effects, load_json
    >>> effects = accumulated_local_effects(lambda X: [2 * a for a, in X], [[0], [1]])
    >>> load_json(effects.to_json()).predict([[0.25]])
    array([0.5])
    """
    source, document = _parse(path_or_text)
    version = document.get("sklearn_ale_format") if isinstance(document, dict) else None
    if type(version) is not int:
        raise ValueError(
            f"{source} is JSON, but has no number 'sklearn_ale_format'. Pass what a "
            "result's to_json wrote."
        )
    try:
        if version > FORMAT:
            raise _NewerError(f"it has format {version}, and this one reads {FORMAT}")
        result = _read(_classes(), document["result"])
        if not isinstance(result, Stored):
            raise ValueError("it holds no result")
    except _NewerError as error:
        raise ValueError(
            f"{source} was written by a newer sklearn_ale: {error}. Upgrade to load it."
        ) from None
    except _DAMAGE as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{source} is damaged: {what}. Write it again with to_json."
        ) from error
    return result


class _NewerError(Exception):
    """The file holds something that this release does not know."""


# What a value of the wrong type or size makes a constructor raise.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def _parse(path_or_text: Any) -> tuple[str, Json]:
    """Return how an error message names the source, and the JSON that it holds."""
    if not isinstance(path_or_text, str | PathLike):
        raise TypeError(
            f"load_json takes a path, or JSON as a string; got "
            f"{type(path_or_text).__name__}."
        )
    text: str | bytes
    if isinstance(path_or_text, str) and path_or_text.lstrip()[:1] in ("", "{"):
        source, text = "The text", path_or_text
    else:
        source, text = f"The file '{path_or_text}'", Path(path_or_text).read_bytes()
    try:
        return source, json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{source} is truncated, or is not JSON ({error}). Write it again with "
            "to_json."
        ) from None


def _classes() -> Classes:
    """Return the package's dataclasses that a file may hold, by their names."""

    def family(kind: Any) -> Iterator[type]:
        yield kind
        for child in kind.__subclasses__():
            yield from family(child)

    return {
        kind.__name__: kind
        for base in (Stored, *_PARTS)
        for kind in family(base)
        if is_dataclass(kind) and kind.__module__.startswith("sklearn_ale.")
    }


def _write(classes: Classes, value: Any) -> Json:
    """Return a result, a part of one or a plain value as JSON."""
    write = partial(_write, classes)
    # A caller's own subclass is written as the class that it derives from.
    kind: Any = next(
        (k for k in type(value).__mro__ if classes.get(k.__name__) is k), None
    )
    if kind is None:
        return write_value(value, write)
    item: Json = {"type": kind.__name__}
    if issubclass(kind, Versioned):
        item["version"] = kind._format_version
    # `vars` has large arrays as they are stored, packed. It lacks any field that is
    # newer than the pickle that the result came from.
    held = vars(value)
    item["value"] = {
        f.name: write(held[f.name] if f.name in held else getattr(value, f.name))
        for f in fields(kind)
    }
    if isinstance(value, dict):
        item["members"] = write(dict(value))
    return item


def _read(classes: Classes, item: Json) -> Any:
    """Return what ``_write`` wrote."""
    read = partial(_read, classes)
    if isinstance(item, list):
        return list(map(read, item))
    if not isinstance(item, dict):
        return item
    if is_value_type(name := item["type"]):
        return read_value(item, read)
    if name not in classes:
        raise _NewerError(f"it holds a {name!r}, which this one does not know")
    kind: Any = classes[name]
    instance = kind.__new__(kind)
    state = {field: read(value) for field, value in item["value"].items()}
    if issubclass(kind, Versioned):
        if item["version"] > kind._format_version:
            raise _NewerError(f"its {name} has version {item['version']}")
        if item["version"] < kind._format_version:
            state = instance._upgrade(state, item["version"])
    vars(instance).update(_checked_fields(kind, state))
    if isinstance(instance, dict):
        instance.update(read(item["members"]))
    return instance


def _checked_fields(kind: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Return a value for each field of a dataclass: the file's, or else its default."""
    found = {}
    for field in fields(kind):
        if field.name in state or field.default is field.default_factory is MISSING:
            found[field.name] = state[field.name]
        elif field.default_factory is MISSING:
            found[field.name] = field.default
        else:
            found[field.name] = field.default_factory()
    if unknown := sorted(
        state.keys() - found.keys()
    ):  # it may change the others' sense
        raise _NewerError(f"its {kind.__name__} has the unknown field {unknown[0]!r}")
    library = found.get("_library", "pandas")  # which making a frame will import
    if nw.Implementation.from_string(library) is nw.Implementation.UNKNOWN:
        raise ValueError(f"{library!r} is no library of dataframes")
    return found


def _lay_out(item: Json, indent: str = "") -> str:
    """Return JSON as text, with a line for each field and each list of plain values.

    A changed curve is then one changed line. The standard indentation would give each
    number a line, and none would put everything on one.
    """
    dump = partial(json.dumps, ensure_ascii=False, allow_nan=False)
    if not isinstance(item, dict | list):
        return dump(item)
    values = item.values() if isinstance(item, dict) else item
    if not any(isinstance(value, dict | list) for value in values):
        return dump(item)
    keys = [f"{dump(key)}: " for key in item] if isinstance(item, dict) else None
    parts = [_lay_out(value, f"{indent} ") for value in values]
    parts = parts if keys is None else list(map(str.__add__, keys, parts))
    start, end = "[]" if keys is None else "{}"
    if "\n" not in (line := ", ".join(parts)) and len(line) <= _WIDTH:
        return f"{start}{line}{end}"
    lines = ",\n".join(f"{indent} {part}" for part in parts)
    return f"{start}\n{lines}\n{indent}{end}"

"""Telling Python objects apart wherever a model could.

Equality does not: ``1 == True``, and equal times may lie in different zones. Nor
does ``repr``, which rounds and abbreviates arrays.
"""

import datetime as dt
import pickle
from collections.abc import Collection, Hashable
from decimal import Decimal
from hashlib import blake2b
from math import copysign
from typing import Any

import numpy as np

from .._base.stats import Array

# Two of these are equal only if they are the same, whatever else the column holds.
_EXACT = frozenset({str, bytes, type(None), dt.date, dt.timedelta})
_PLAIN = _EXACT | {bool, int, float, complex, Decimal}  # their ``repr`` says it all
_MARKERS = ("NAType", "NaTType")  # pandas' missing values
_ADDRESS = " at 0x"  # how text names an object that is equal only to itself
_LONGEST_LABEL = 200  # characters; a longer one is cut, and ends in a digest
_SHOWN = 24  # characters of a label that is cut, and items of an array


def object_array(items: Collection[Any]) -> Array:
    """Return a 1-D array of objects, even if they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(value: Any) -> bool:
    """Return whether a cell is None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ == "NAType":
        return True
    if type(value).__hash__ is None:  # a container, which compares item by item
        return False
    return (value != value) is True or (value != value) is np.True_


def factorize(items: list[Any], keys: list[Any]) -> tuple[Array, Array]:
    """Return one item for each distinct key, and each item's position among those.

    They are (n_distinct,) objects, in the order of first appearance, and (n_items,).
    """
    chosen = dict(zip(keys, items, strict=True))
    numbering = {key: i for i, key in enumerate(chosen)}
    codes = np.fromiter(map(numbering.__getitem__, keys), np.intp, len(keys))
    return object_array(list(chosen.values())), codes


def distinct_cells(items: list[Any]) -> tuple[Array, Array]:
    """Return the distinct cells, and each item's position among them.

    They are (n_distinct,) objects and (n_items,). Two cells are distinct if any model
    could tell them apart, even if they compare equal.
    """
    if _equal_means_same(items):
        return factorize(items, items)
    return factorize(items, list(map(_identity, items)))


def _equal_means_same(items: list[Any]) -> bool:
    """Return whether cells that compare equal are alike in all else, as strings are."""
    kinds = {k for k in set(map(type, items)) - _EXACT if k.__name__ not in _MARKERS}
    if kinds == {float}:
        return not any(
            type(item) is float and item == 0 and copysign(1, item) < 0
            for item in items
        )
    return kinds <= {int} or kinds == {bool}


def _identity(cell: Any) -> Hashable:
    """Return a hashable key that two cells share only if nothing tells them apart."""
    kind: Any = type(cell)
    if kind in _EXACT or kind is int or kind is bool:
        return kind, cell
    if kind is float:
        return kind, cell.hex()
    if isinstance(cell, np.generic):
        return cell.dtype.str, cell.tobytes()
    if isinstance(cell, dt.datetime):  # quicker than spelling it
        return kind, cell, str(cell.tzinfo), cell.fold
    return cell if is_hashable(cell) and not is_missing(cell) else None, spell(cell)


def is_hashable(cell: Any) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True


def level_key(cell: Any) -> Hashable:
    """Return a key that cells share if they are one level: equal, and printed alike."""
    if isinstance(cell, str | int | float | np.generic):
        return cell, str(cell)
    return with_one_nan(cell), spell(cell)


def with_one_nan(cell: Any) -> Any:
    """Return a cell whose tuples all hold the same NaN, which makes them equal."""
    if isinstance(cell, tuple):
        return tuple(map(with_one_nan, cell))
    return np.nan if isinstance(cell, float | np.floating) and cell != cell else cell


def spell(cell: Any) -> str:
    """Return text that two cells share only if they have the same contents."""
    kind = type(cell)
    if kind in _PLAIN or (kind in (list, tuple) and _PLAIN.issuperset(map(type, cell))):
        return repr(cell)
    if kind is list:
        return f"[{', '.join(map(spell, cell))}]"
    if kind is tuple:
        return f"({', '.join(map(spell, cell))}{',' * (len(cell) == 1)})"
    if kind is dict:
        return f"{{{', '.join(f'{spell(k)}: {spell(v)}' for k, v in cell.items())}}}"
    if kind in (set, frozenset) and cell:
        items = f"{{{', '.join(sorted(map(spell, cell)))}}}"
        return items if kind is set else f"frozenset({items})"
    if kind is np.ndarray:
        return _spell_array(cell)
    if isinstance(cell, dt.date | dt.time | dt.timedelta):
        return repr(cell)
    return _spell_object(cell)


def _spell_array(cell: Array) -> str:
    """Return an array's first items as text, with a digest of all its bytes."""
    if cell.dtype.hasobject:
        return f"array({spell(cell.tolist())}, dtype=object)"
    head = ", ".join(map(repr, cell.flat[:_SHOWN].tolist()))
    contents = f"{cell.dtype} {cell.shape}".encode() + cell.tobytes()
    return f"array([{head}{', …' * (cell.size > _SHOWN)}]) #{_digest(contents)}"


def _spell_object(cell: Any) -> str:
    """Return an object's type with a digest of its pickle, or else with its address."""
    kind: Any = type(cell)
    if kind.__eq__ is not object.__eq__ or kind.__hash__ is None:
        try:
            return f"<{kind.__name__} #{_digest(pickle.dumps(cell, protocol=4))}>"
        except (pickle.PicklingError, TypeError, AttributeError):
            pass  # with its contents unknown, it is the same only as itself
    return f"<{kind.__name__}{_ADDRESS}{id(cell):x}>"


def _digest(contents: bytes) -> str:
    return blake2b(contents, digest_size=8).hexdigest()


def with_text_labels(items: list[Any], hashable: list[bool]) -> list[Any]:
    """Return the items, with each unhashable one (a list, say) replaced by text.

    A level must be hashable. The text is made from the cell's contents, and differs
    from every string among the items.
    """
    taken = {item for item in items if isinstance(item, str)}
    labelled = list(items)
    for i in np.flatnonzero(np.logical_not(hashable)):
        labelled[i] = _text_label(items[i])
        while labelled[i] in taken:
            labelled[i] += " "
    return labelled


def _text_label(cell: Any) -> str:
    """Return a cell's contents as text; if it is long, its start and a digest."""
    text = spell(cell)
    if (len(text) <= _LONGEST_LABEL and " #" not in text) or _ADDRESS in text:
        return text
    return f"{text.partition(' #')[0][:_SHOWN]}… #{_digest(text.encode())}"


def sort_text(cell: Any) -> str:
    """Return text to sort by. An address differs in a worker, so it must not count."""
    return str(cell).partition(_ADDRESS)[0]


def rank_variants(cells: Array, values: Array) -> Array | None:
    """Return each cell's rank among the cells that share its value: (n_cells,).

    ``cells`` are distinct, but several may have been read as one of the ``values``, as
    one instant in two zones is. The result is ``None`` if none were. The ranks follow
    the cells' contents, and so not the order of the rows.
    """
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) == len(values):
        return None
    shared = np.flatnonzero(sizes[groups] > 1)
    texts = [sort_text(spell(cell)) for cell in cells[shared]]
    shared = shared[np.lexsort([np.array(texts), groups[shared]])]
    ranks = np.zeros(len(cells), dtype=np.intp)
    ranks[shared] = np.arange(len(shared)) - np.searchsorted(
        groups[shared], groups[shared]
    )
    return ranks

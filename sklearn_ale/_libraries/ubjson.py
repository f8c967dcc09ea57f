"""Universal Binary JSON, as far as XGBoost writes it.

Its arrays of numbers need no parsing, which makes it quicker to read than JSON.
"""

import struct
from typing import Any

import numpy as np

_FORMATS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_NUMBERS = {ord(mark): struct.Struct(form) for mark, form in _FORMATS.items()}
_DTYPES = {ord(mark): np.dtype(form) for mark, form in _FORMATS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_TEXT, _ARRAY, _OBJECT, _END, _TYPED, _COUNTED = b"S[{}$#"


def loads(data: bytes | bytearray) -> Any:
    """Return a decoded document. Its typed arrays are big-endian views of ``data``."""
    return _value(data, 0)[0]


def _value(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the value that starts at an offset, and the offset after it."""
    mark = data[at]
    if mark == _ARRAY:
        return _array(data, at + 1)
    if mark == _TEXT:
        return _text(data, at + 1)
    if mark == _OBJECT:
        members, at = {}, at + 1
        while data[at] != _END:
            key, at = _text(data, at)
            members[key], at = _value(data, at)
        return members, at + 1
    if mark in _CONSTANTS:
        return _CONSTANTS[mark], at + 1
    return _number(data, at)


def _number(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the number whose type mark is at an offset, and the offset after it."""
    form = _NUMBERS[data[at]]
    return form.unpack_from(data, at + 1)[0], at + 1 + form.size


def _text(data: bytes | bytearray, at: int) -> tuple[str, int]:
    """Return the string whose length starts at an offset, and the offset after it."""
    length, at = _number(data, at)
    return data[at : at + length].decode(), at + length


def _array(data: bytes | bytearray, at: int) -> tuple[Any, int]:
    """Return the array whose "[" ends at an offset, and the offset after it."""
    if data[at] == _TYPED:
        dtype = _DTYPES[data[at + 1]]
        length, at = _number(data, at + 3)
        return np.frombuffer(data, dtype, length, at), at + length * dtype.itemsize
    if data[at] != _COUNTED:
        raise ValueError("an array does not state its length")
    length, at = _number(data, at + 1)
    items = []
    for _ in range(length):
        item, at = _value(data, at)
        items.append(item)
    return items, at

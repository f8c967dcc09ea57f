"""Arrow types from which pyarrow cannot take rows, such as ``string_view``.

A table holds such a column in a plain type, and puts each batch back in the caller's.
"""

from typing import Any


def to_plain(column: Any) -> Any:
    """Return a chunked array in a type whose rows can be taken; itself, if it is."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    plain = _plain_type(column.type)
    return column if plain == column.type else column.cast(plain)


def from_plain(column: Any, kind: Any) -> Any:
    """Undo ``to_plain``: return the chunked array in the Arrow type ``kind``."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(kind):
        return pc.run_end_encode(column, run_end_type=kind.run_end_type)
    return column.cast(kind)


def _plain_type(kind: Any) -> Any:
    """Return an Arrow type with its string and binary views made large plain types.

    Those inside structs and lists are replaced too.
    """
    import pyarrow as pa

    def plain(field: Any) -> Any:
        return field.with_type(_plain_type(field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(plain, kind))
    if pa.types.is_list(kind):
        return pa.list_(plain(kind.value_field))
    if pa.types.is_large_list(kind):
        return pa.large_list(plain(kind.value_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(plain(kind.value_field), kind.list_size)
    views = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return views.get(str(kind), kind)

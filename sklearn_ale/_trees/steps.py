"""Which pipeline steps make each of their columns from one input column alone."""

from typing import Any

from .._libraries import adapt, unwrap
from .._libraries.parsed import Unreadable


def check_column_wise(step: Any) -> None:
    """Raise ``Unreadable`` unless the step is known to keep columns apart."""
    if step is None or isinstance(step, str):  # "passthrough" or "drop"
        return
    adapter = adapt(unwrap(step))
    if (parts := adapter.parts()) is not None:
        for part in parts:
            check_column_wise(part)
    elif not adapter.is_column_wise():
        raise Unreadable(f"the pipeline's {adapter.name} may mix columns")

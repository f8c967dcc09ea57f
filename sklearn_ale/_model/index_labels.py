"""Whether the rows of a pandas frame reach the model under their own index labels."""

from typing import Any

from .._data.dataset import Dataset
from .row_wise import check_ignores_index, may_see_index, reads_index

__all__ = ["may_see_index", "wants_own_labels", "with_index", "with_suitable_index"]


def with_index(data: Dataset, keep: bool) -> Dataset:
    """Return the same rows, which keep their index labels when taken, or do not."""
    source = data.source.with_index(keep)
    is_same = source is data.source
    return data if is_same else Dataset(source, data.schema, data.sample_weight)


def with_suitable_index(model: Any, method: str, data: Dataset) -> Dataset:
    """Return the rows, or raise if the model reads their labels."""
    check_ignores_index(model, method, data)
    return data


def wants_own_labels(model: Any, method: str, data: Dataset) -> bool | None:
    """Return False if labels change a model's predictions, and else None."""
    return False if reads_index(model, method, data) else None

"""Telling apart columns that have one name. Displays match features by name."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

_T = TypeVar("_T")


def with_distinct_names(terms: Mapping[Hashable, _T]) -> dict[Hashable, _T]:
    """Return the results by term, with "x (column 3)" for a name of several columns.

    Such a column can only be asked for by position, so a term's key tells which it is.
    Results that need no new name are returned as they are.
    """
    results: dict[Hashable, Any] = dict(terms)
    columns = {
        term: list(
            zip(term if isinstance(term, tuple) else (term,), r.meanings, strict=False)
        )
        for term, r in results.items()
    }
    positions: dict[str, set[Integral]] = {}
    for key, meaning in (column for term in columns.values() for column in term):
        if isinstance(key, Integral):
            positions.setdefault(meaning.name, set()).add(key)
    shared = {name for name, keys in positions.items() if len(keys) > 1}
    for term, result in results.items():
        if shared.intersection(result.features):
            meanings = tuple(
                replace(m, column=f"{m.column} (column {key})")
                if m.name in shared
                else m
                for key, m in columns[term]
            )
            names = tuple(meaning.name for meaning in meanings)
            results[term] = replace(result, features=names, _meanings=meanings)
    return results

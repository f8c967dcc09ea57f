"""The ``features`` argument: the one place where terms are parsed."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from .column import MAX_LEVELS
from .dataset import Dataset, Schema

_HOW = (
    "Write features as a list of terms, each a column or a tuple of different "
    "columns: features=['a', 'b', ('a', 'b')]."
)


class Term(NamedTuple):
    """A feature, or several taken together, for which a result has one entry."""

    key: Hashable  # as the caller wrote it
    features: tuple[int, ...]  # indices into the schema's features

    def paired(self, other: "Term") -> "Term":
        """Return the term of both terms' features, keyed by both their keys."""
        return Term((self.key, other.key), self.features + other.features)

    def single(self) -> "Term":
        """Return a term of one column, keyed by ``"a"`` in place of ``("a",)``."""
        return self._replace(key=self.key[0]) if isinstance(self.key, tuple) else self


def describe(data: Dataset, terms: Sequence[Term]) -> str:
    """Return words for some terms in a message, such as "the terms 'a', 'b'"."""
    names = [tuple(map(data.name, term.features)) for term in terms[:3]]
    text = ", ".join(repr(name[0] if len(name) == 1 else name) for name in names)
    return f"the term{'s' * (len(terms) > 1)} {text}{', …' * (len(terms) > 3)}"


def resolve_terms(
    features: Any,
    data: Dataset,
    max_size: int | None,
    argument: str = "features",
    *,
    identifiers: bool = False,
) -> list[Term]:
    """Return the terms in ``features``, checked before any costly work.

    ``None`` gives a term for each feature. ``max_size`` is the most features in one.
    An identifier is no feature, unless ``identifiers`` says so.
    """
    if features is None:
        terms = [Term(f.key, (i,)) for i, f in enumerate(data.schema.features)]
        kept = [t for t in terms if identifiers or not data.is_identifier(*t.features)]
        terms = kept or terms  # with none left, the first is refused below
    else:
        _refuse_targets(features, data)
        terms = _parse_terms(features, data.schema, max_size, argument)
    for feature in features_of(terms):
        if n_infinite := data.n_infinite(feature):
            raise ValueError(
                f"Column {data.name(feature)!r} holds {n_infinite} infinite values. "
                "Replace them with NaN or a finite bound, or leave the column out."
            )
        if data.is_identifier(feature) and not identifiers:
            raise ValueError(
                f"{data.name(feature)!r} is an identifier, and no feature: most rows "
                "are alone in their level, so its effect would be all that is peculiar "
                f"to each. Leave it out of {argument}, or group or convert its values."
            )
    for feature in features_of(t for t in terms if len(t.features) == max_size == 2):
        if (n_levels := data.n_levels(feature)) > MAX_LEVELS:
            raise ValueError(
                f"{data.name(feature)!r} has {n_levels:,} levels, and in a pair the "
                f"limit is {MAX_LEVELS:,}. Group its rare levels, ask for its main "
                "effect alone, or measure the pair with h_statistics."
            )
    return terms


def resolve_columns(columns: Any, data: Dataset, argument: str) -> list[Term]:
    """Return one term for each distinct column that an argument lists."""
    return distinct_columns(resolve_terms(columns, data, 1, argument))


def _refuse_targets(features: Any, data: Dataset) -> None:
    """Raise if ``features`` looks like ``y``, whose 0 and 1 pass for positions."""
    if isinstance(features, str) or not isinstance(features, Collection):
        return
    if len(features) == data.n_rows > 10 and len(set(map(str, features))) < data.n_rows:
        raise ValueError(
            "features has one item for each row, as y would. The third argument "
            f"lists the features to explain, and no targets are needed. {_HOW}"
        )


def distinct_columns(terms: Iterable[Term]) -> list[Term]:
    """Return one-column terms with bare keys, once each however they were spelt."""
    return list({term.features: term.single() for term in terms}.values())


def distinct_terms(features: Mapping[Hashable, Collection[Hashable]]) -> list[Hashable]:
    """Return a key for each distinct set among some terms' features.

    The pairs ``(a, b)`` and ``(b, a)`` are one set, and count once in a sum of effects.
    """
    return list({frozenset(own): key for key, own in features.items()}.values())


def features_of(terms: Iterable[Term]) -> list[int]:
    """Return the index of each feature in some terms, once, in order of appearance."""
    return list(dict.fromkeys(f for term in terms for f in term.features))


def refuse_bare_tuple(features: Any, argument: str) -> None:
    if isinstance(features, tuple):
        raise ValueError(
            f"{argument}={features!r} is a bare tuple, which could mean two things. "
            f"Write {argument}={list(features)!r} for one term a column, or "
            f"{argument}={[features]!r} for a single joint term."
        )


def _parse_terms(
    features: Any, schema: Schema, max_size: int | None, argument: str
) -> list[Term]:
    """Return the terms that the caller wrote, each of them once."""
    features = schema.from_labels(features)
    if max_size != 1:
        refuse_bare_tuple(features, argument)
    if isinstance(features, str | Integral) or not isinstance(features, Iterable):
        features = [features]
    terms = [_parse_term(item, schema, max_size, argument) for item in features]
    if not terms:
        raise ValueError(f"{argument} holds no terms. {_HOW}")
    owners = dict(schema.absorbed())
    distinct: dict[Hashable, Term] = {}
    for term in terms:
        distinct.setdefault(by_owners(term.key, owners), term)
    return list(distinct.values())


def by_owners(key: Any, owners: Mapping[Any, Hashable]) -> Hashable:
    """Return a term's key with each absorbed column as the feature that has it."""
    if isinstance(key, tuple):
        return tuple(owners.get(column, column) for column in key)
    return owners.get(key, key)


def _parse_term(item: Any, schema: Schema, max_size: int | None, argument: str) -> Term:
    """Return the term of one column, or of a tuple or list of at most ``max_size``."""
    is_joint = isinstance(item, tuple | list)
    columns = tuple(item) if is_joint else (item,)
    indices = tuple(schema.find(column, argument) for column in columns)
    if not indices:
        raise ValueError(f"{argument} holds an empty term. {_HOW}")
    if len(set(indices)) < len(indices):
        shared = schema.features[max(indices, key=indices.count)]
        if len(shared.positions) > 1 and len(set(columns)) == len(columns):
            raise ValueError(
                f"The term {item!r} names one feature twice: under its view, those "
                f"columns are both {shared.name!r}. Ask for that, or pass "
                "views=None to move each column alone."
            )
        raise ValueError(f"The term {item!r} names one column twice. {_HOW}")
    if max_size == 1 and len(indices) > 1:
        raise ValueError(f"{argument} lists single columns, not terms like {item!r}.")
    if max_size is not None and len(indices) > max_size:
        raise ValueError(
            f"The term {item!r} has {len(indices)} columns, but an ALE term is one "
            f"column or a pair. {_HOW}"
        )
    # numpy's scalars hash like Python's, but print less well.
    keys = tuple(str(c) if isinstance(c, str) else int(c) for c in columns)
    return Term(keys if is_joint else keys[0], indices)

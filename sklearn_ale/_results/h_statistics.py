"""H statistics: how much of a model is interaction, and whose."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._core.stats import Array
from .._data.containers import make_frame
from .base import Results
from .tables import Columns, stack
from .versions import Versioned

_T = TypeVar("_T")

_OF_TERMS = ("total_importance", "main_importance", "h2")
_OF_PAIRS = ("strength", "h2")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HTerm(Versioned):
    """The H statistics of one feature, or of a group that acts as one.

    Each is a share of the response's variance, pooled over the outputs.

    Attributes
    ----------
    features : tuple of str
        The features' names.
    h2 : float
        The share that is interaction between this term and all other columns.
    main_importance : float
        The share that the term's own partial dependence has.
    total_importance : float
        The share that is lost without the term: its main effect and all of its
        interactions. With independent columns, it is the sum of the other two.

    See Also
    --------
    HStatistics : The result that holds one for each term.

    Examples
    --------
    >>> from sklearn_ale import h_statistics
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> h_statistics(lambda X: [a * b + a for a, b in X], X)[0]
    HTerm('x0': total_importance 1, main_importance 0.5, h2 0.5)
    """

    features: tuple[str, ...]
    h2: float
    main_importance: float
    total_importance: float

    @property
    def name(self) -> str:
        """The term in words, such as ``"latitude, longitude"``."""
        return ", ".join(self.features)

    def __repr__(self) -> str:
        values = ", ".join(f"{name} {getattr(self, name):.4g}" for name in _OF_TERMS)
        return f"HTerm({self.name!r}: {values})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HPair(Versioned):
    """The H statistics of two terms, pooled over the outputs.

    Attributes
    ----------
    features : tuple of two tuples of str
        The names of the features in each term.
    strength : float
        The standard deviation of their interaction, in the units of the response.
    h2 : float
        The share of their joint partial dependence that is interaction. It can be
        large for two terms that hardly matter, so rank by ``strength``.

    See Also
    --------
    HPairs : The mapping that holds one for each pair.

    Examples
    --------
    >>> from sklearn_ale import h_statistics
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> h_statistics(lambda X: [a * b + a for a, b in X], X).pairs[0, 1]
    HPair('x0 × x1': strength 1, h2 0.5)
    """

    features: tuple[tuple[str, ...], tuple[str, ...]]
    strength: float
    h2: float

    @property
    def name(self) -> str:
        """The pair in words, such as ``"age × (latitude, longitude)"``."""
        return pair_name(self.features)

    def __repr__(self) -> str:
        return f"HPair({self.name!r}: strength {self.strength:.4g}, h2 {self.h2:.4g})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OnRows(Results[_T]):
    """Statistics that say which rows they were computed on."""

    method: str
    n_samples: int
    n_rows: int
    sampled_rows: Array | None

    @property
    def _sample(self) -> str:
        text = f", on a sample of {self.n_samples:,} of {self.n_rows:,} rows"
        return text * (self.method == "sample")

    def _shown(self) -> Columns:
        return self._summary()  # which has no row for each output


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HPairs(_OnRows[HPair]):
    """A read-only mapping from pairs of terms to their :class:`HPair`.

    The strongest comes first. A pair is found under either order of its terms.

    Attributes
    ----------
    method, n_samples, n_rows, sampled_rows
        As in :class:`HStatistics`. The pairs may use a sample where the terms do not.

    See Also
    --------
    HStatistics : The result whose ``pairs`` this is.

    Examples
    --------
    >>> from sklearn_ale import h_statistics
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> h_statistics(lambda X: [a * b + a for a, b in X], X).pairs
    Interactions of pairs on the prediction
    term     strength   h2
    x0 × x1         1  0.5
    """

    def __getitem__(self, term: Hashable) -> HPair:
        if isinstance(term, tuple) and term not in self._terms:
            term = term[::-1] if term[::-1] in self._terms else term
        return super().__getitem__(term)

    def summary(self) -> Any:
        """Tabulate the pairs, strongest first.

        Returns
        -------
        frame : dataframe
            A row for each pair (``term``), with its ``strength`` and ``h2``.
        """
        return make_frame(self._summary(), self._library)

    def to_frame(self) -> Any:
        """Return the statistics in tidy, long form.

        Returns
        -------
        frame : dataframe
            The columns ``term``, ``statistic`` and ``value``.
        """
        return make_frame(self._long_form(), self._library)

    def _title(self) -> str:
        return f"Interactions of pairs on the {self._subject}" + (
            self._sample if self else ": none"
        )

    def _shown_columns(self) -> list[str]:
        return list(_OF_PAIRS)

    def _summary(self) -> Columns:
        return _wide(list(self.values()), _OF_PAIRS)

    def _long_form(self) -> Columns:
        rows = _long(list(self.values()), _OF_PAIRS)
        return stack(rows, ["term", "statistic", "value"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HStatistics(_OnRows[HTerm]):
    """A read-only mapping from terms to their :class:`HTerm`.

    It holds numbers and names, never the model, and pickles.

    Attributes
    ----------
    h2 : float
        The share of the response's variance that the main effects of all columns
        leave unexplained, pooled over the outputs.
    pairs : HPairs
        Maps pairs of terms to their :class:`HPair`, strongest first.
    method : {"tree", "brute", "sample"}
        How the statistics were computed. Only ``"sample"`` leaves rows out.
    n_samples : int
        The number of rows that they were computed on.
    n_rows : int
        The number of rows of positive weight in ``X``.
    sampled_rows : ndarray of shape (n_samples,) or None
        The positions in ``X`` of a sample's rows.
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "log"} or None
        The link that was applied to it.

    See Also
    --------
    h_statistics : The function that returns it.
    HStatisticsDisplay : Draws it.

    Examples
    --------
    >>> from sklearn_ale import h_statistics
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> result = h_statistics(lambda X: [a * b + a for a, b in X], X)
    >>> result.h2, result[1].total_importance, result.pairs[0, 1].strength
    (0.5, 0.5, 1.0)
    """

    h2: float
    pairs: HPairs

    def summary(self) -> Any:
        """Tabulate the terms, by falling total importance.

        Returns
        -------
        frame : dataframe
            A row for each ``term``, with its ``total_importance``,
            ``main_importance`` and ``h2``. ``pairs.summary()`` has the pairs.
        """
        return make_frame(self._summary(), self._library)

    def to_frame(self) -> Any:
        """Return every statistic in tidy, long form.

        Returns
        -------
        frame : dataframe
            The columns ``kind`` (``"overall"``, ``"term"`` or ``"pair"``), ``term``,
            ``statistic`` and ``value``.
        """
        return make_frame(self._long_form(), self._library)

    def __repr__(self) -> str:
        return super().__repr__() + f"\n{self.pairs!r}" * bool(self.pairs)

    def _repr_html_(self) -> str:
        return super()._repr_html_() + self.pairs._repr_html_() * bool(self.pairs)

    def _title(self) -> str:
        return f"H statistics of the {self._subject} (h2 = {self.h2:.3f}{self._sample})"

    def _shown_columns(self) -> list[str]:
        return list(_OF_TERMS)

    def _summary(self) -> Columns:
        return _wide(
            sorted(self.values(), key=lambda t: -t.total_importance), _OF_TERMS
        )

    def _long_form(self) -> Columns:
        rows = [
            {"kind": "overall", "statistic": "h2", "value": self.h2},
            *_long(list(self.values()), _OF_TERMS, kind="term"),
            *_long(list(self.pairs.values()), _OF_PAIRS, kind="pair"),
        ]
        return stack(rows, ["kind", "term", "statistic", "value"])


def pair_name(terms: Iterable[tuple[str, ...]]) -> str:
    return " × ".join(
        names[0] if len(names) == 1 else f"({', '.join(names)})" for names in terms
    )


def _wide(parts: list[HTerm] | list[HPair], names: tuple[str, ...]) -> Columns:
    rows = [{"term": part.name, **vars(part)} for part in parts]
    return stack(rows, ["term", *names])


def _long(
    parts: list[HTerm] | list[HPair], names: tuple[str, ...], **more: str
) -> list[dict[str, Any]]:
    return [
        {"term": part.name, "statistic": name, "value": getattr(part, name), **more}
        for part in parts
        for name in names
    ]

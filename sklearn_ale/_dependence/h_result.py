"""H statistics: how much of a model is interaction, and whose."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._base.numbers import number
from .._base.stats import Array
from .._data.containers import make_frame
from .._data.features import AxisMeaning
from .._results.base import Results, Stored, set_label
from .._results.tables import Columns, as_html, as_text, stack
from .explainability_result import OfSet

_T = TypeVar("_T")

_OF_TERMS = ("total_importance", "main_importance", "h2")
_OF_PAIRS = ("strength", "h2")
_SHOWN_OUTPUTS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HTerm(OfSet):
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
    h2_std, main_importance_std, total_importance_std : float
        Their standard errors from sampling the rows; 0 if all rows were used.
    by_output : dict of str to ndarray of shape (n_outputs,)
        Each of those six for each output apart.
    label : str
        The term in words that say what any view has made of its features.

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
    h2_std: float = np.nan
    main_importance_std: float = np.nan
    total_importance_std: float = np.nan
    by_output: dict[str, Array] | None = None
    _meanings: tuple[AxisMeaning, ...] = ()

    def __repr__(self) -> str:
        values = ", ".join(f"{name} {number(vars(self)[name])}" for name in _OF_TERMS)
        return f"HTerm({self.name!r}: {values})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HPair(Stored):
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
    strength_std, h2_std : float
        Their standard errors from sampling the rows; 0 if all rows were used.
    by_output : dict of str to ndarray of shape (n_outputs,)
        Each of those four for each output apart.
    label : str
        The pair in words that say what any view has made of its features.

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
    strength_std: float = np.nan
    h2_std: float = np.nan
    by_output: dict[str, Array] | None = None
    _meanings: tuple[tuple[AxisMeaning, ...], ...] = ()

    @property
    def name(self) -> str:
        """The pair in words, such as ``"age × (latitude, longitude)"``."""
        texts = (f"({', '.join(n)})" if len(n) > 1 else n[0] for n in self.features)
        return " × ".join(texts)

    @property
    def label(self) -> str:
        """The pair in words that say what its features are."""
        return self._label({})

    def _label(self, labels: Mapping[Any, str]) -> str:
        """Return ``label``, with any ``labels`` in place of the columns' names."""
        terms = self._meanings or [
            [AxisMeaning("column", name) for name in names] for names in self.features
        ]
        texts = [(set_label(t, labels), len(t) > 1 or t[0].others) for t in terms]
        return " × ".join(f"({text})" if is_long else text for text, is_long in texts)

    def __repr__(self) -> str:
        values = f"strength {number(self.strength)}, h2 {number(self.h2)}"
        return f"HPair({self.name!r}: {values})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OnRows(Results[_T]):
    """Statistics that say which rows they were computed on."""

    _statistics: ClassVar[tuple[str, ...]]  # of each part; the first ranks them

    method: str
    n_samples: int
    n_rows: int
    sampled_rows: Array | None
    sampled_weights: Array | None = None

    def summary(self, *, by_output: bool = False) -> Any:
        """Tabulate the terms by falling total importance, or the pairs by strength.

        Parameters
        ----------
        by_output : bool, default=False
            Give a row for each ``output`` too, in place of the pooled statistics.

        Returns
        -------
        frame : dataframe
            A row for each ``term``, with its ``total_importance``,
            ``main_importance`` and ``h2``; for pairs, their ``strength`` and ``h2``. A
            sample adds their standard errors.
        """
        return make_frame(self._with_scale(self._summary(by_output)), self._library)

    def to_frame(self) -> Any:
        """Return every statistic in tidy, long form.

        Returns
        -------
        frame : dataframe
            The columns ``term``, ``statistic`` and ``value``. Unless it holds pairs
            alone, ``kind`` is ``"overall"``, ``"term"`` or ``"pair"``. A sample adds
            ``std_error``. Several outputs are pooled in ``value``, and each has a
            column such as ``"value: setosa"``.
        """
        return super().to_frame()

    @property
    def _sample(self) -> str:
        text = f", on a sample of {self.n_samples:,} of {self.n_rows:,} rows"
        return text * (self.method == "sample")

    def _summary(self, by_output: bool = False) -> Columns:
        first = self._statistics[0]
        parts = sorted(self.values(), key=lambda part: -getattr(part, first))
        return self._wide(parts, self._statistics, by_output)

    def _wide(
        self, parts: Collection[Any], names: Sequence[str], by_output: bool
    ) -> Columns:
        """Return a row for each part or, ``by_output``, for each part and output.

        The columns are the statistics ``names`` and, for a sample, their errors.
        """
        if self.sampled_weights is not None:
            names = [*names, *(f"{name}_std" for name in names)]
        if not by_output:
            rows = [{"term": part.label, **vars(part)} for part in parts]
            return stack(rows, ["term", *names])
        if any(part.by_output is None for part in parts):
            raise ValueError(
                "This result holds only the pooled statistics. Compute it again to "
                "have them by output."
            )
        rows = [
            {"term": getattr(part, "label", None), "output": output}
            | {name: part.by_output[name][i] for name in names}
            for part in parts
            for i, output in enumerate(self.output_names)
        ]
        return stack(rows, ["term", "output", *names])

    def _long(self, **kinds: tuple[Iterable[Any], Sequence[str]]) -> Columns:
        """Return a row for each kind's parts and statistics, with each output's value.

        The columns of kinds, errors and outputs are there only where they apply.
        """
        rows: list[dict[str, Any]] = []
        outputs = [f"value: {output}" for output in self.output_names]
        for kind, (parts, statistics) in kinds.items():
            for part, name in product(parts, statistics):
                term, value = getattr(part, "label", None), getattr(part, name)
                row = {"kind": kind, "term": term, "statistic": name, "value": value}
                if len(outputs) > 1 and part.by_output is not None:
                    row |= zip(outputs, part.by_output[name], strict=True)
                rows.append(row | {"std_error": getattr(part, f"{name}_std")})
        names = [*["kind"] * (len(kinds) > 1), "term", "statistic", "value"]
        names += ["std_error"] * any(row["std_error"] > 0 for row in rows)
        return stack(rows, names + outputs * any(outputs[0] in row for row in rows))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HPairs(_OnRows[HPair]):
    """A read-only mapping from pairs of terms to their :class:`HPair`.

    The strongest comes first. A pair is found under either order of its terms.

    Attributes
    ----------
    method, n_samples, n_rows, sampled_rows, sampled_weights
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

    _statistics = _OF_PAIRS

    def _own_key(self, term: Any) -> Hashable:
        key = super()._own_key(term)
        is_turned = key not in self._terms and isinstance(term, tuple)
        return super()._own_key(term[::-1]) if is_turned else key

    def _title(self) -> str:
        rows = self._sample if self else ": none"
        return f"Interactions of pairs on the {self._subject}{rows}"

    def _long_form(self) -> Columns:
        return self._long(pair=(self.values(), _OF_PAIRS))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HStatistics(_OnRows[HTerm]):
    """A read-only mapping from terms to their :class:`HTerm`.

    It holds numbers and names, never the model, and pickles.

    Attributes
    ----------
    h2 : float
        The share of the response's variance that the main effects of all columns
        leave unexplained, pooled over the outputs.
    h2_std : float
        Its standard error from sampling the rows; 0 if all rows were used.
    by_output : dict of str to ndarray of shape (n_outputs,)
        ``h2`` and ``h2_std`` for each output apart.
    pairs : HPairs
        Maps pairs of terms to their :class:`HPair`, strongest first.
    method : {"tree", "additive", "brute", "sample"}
        How the statistics were computed. Only ``"sample"`` leaves rows out. Beside
        terms that need predictions, those that the trees or the components of an
        additive model serve are still exact, with standard errors of 0.
    n_samples : int
        The number of rows that they were computed on.
    n_rows : int
        The number of rows of positive weight in ``X``.
    sampled_rows : ndarray of shape (n_samples,) or None
        The positions in ``X`` of a sample's rows.
    sampled_weights : ndarray of shape (n_samples,) or None
        The weights with which those rows stand for all of ``X``.
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "softmax", "log"} or None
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

    _statistics = _OF_TERMS

    h2: float
    pairs: HPairs
    h2_std: float = np.nan
    by_output: dict[str, Array] | None = None

    def __repr__(self) -> str:
        parts = [super().__repr__()]
        if outputs := self._outputs():
            parts.append(as_text(outputs, _SHOWN_OUTPUTS))
        return "\n".join(parts + [repr(self.pairs)] * bool(self.pairs))

    def _repr_html_(self) -> str:
        parts = [super()._repr_html_()]
        if outputs := self._outputs():
            parts.append(as_html(outputs, _SHOWN_OUTPUTS))
        return "".join(parts + [self.pairs._repr_html_()] * bool(self.pairs))

    def _outputs(self) -> Columns:
        """Return the table of each output's overall ``h2``; empty for one output."""
        if self.by_output is None or len(self.output_names) == 1:
            return {}
        table = self._wide([self], ["h2"], by_output=True)
        return {name: column for name, column in table.items() if name != "term"}

    def _title(self) -> str:
        error = f" ± {self.h2_std:.3f}" * (self.sampled_weights is not None)
        pooled = " pooled over the outputs" * (len(self.output_names) > 1)
        facts = f"h2 = {self.h2:.3f}{error}{pooled}{self._sample}"
        return f"H statistics of the {self._subject} ({facts})"

    def _long_form(self) -> Columns:
        """Return the table of ``to_frame()``: the overall H², the terms, the pairs."""
        return self._long(
            overall=([self], ["h2"]),
            term=(self.values(), _OF_TERMS),
            pair=(self.pairs.values(), _OF_PAIRS),
        )

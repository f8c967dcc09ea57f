"""The bases of results: what may be stored, its scale, and the mapping by term."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from .._base.checks import target_position
from .._base.view_types import View
from .._data.containers import make_frame
from .._data.features import AxisMeaning
from .._data.terms import by_owners
from .tables import Columns, Printed, as_frame


class Versioned:
    """Pickles its attributes with the number of their format.

    ``_stored`` does the work. It knows every class, and so is imported late.
    """

    def __getstate__(self) -> dict[str, Any]:
        from .._stored.upgrades import FORMAT

        return {**vars(self), "format_version": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from .._stored.upgrades import upgrade

        state = dict(state)
        version = state.pop("format_version", 1)
        vars(self).update(upgrade(type(self), state, version))


class Stored(Versioned):
    """A result that can be written as JSON: a dataclass, in ``json_format.py``."""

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
        from .._stored.json_format import write_json

        return write_json(self, path)


_T = TypeVar("_T")

_RESPONSES = {
    "predict": "prediction",
    "predict_proba": "probability",
    "decision_function": "decision function",
    "score_samples": "score",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OnScale(Stored, Printed):
    """A result that says which response of a model it is about, under which views."""

    _library: str
    output_names: list[Any]
    response_method: str
    link: str | None
    classes: list[Any] | None
    views: tuple[View, ...] = ()
    identifiers: tuple[str, ...] = ()
    # (the key of a column that has no term, the key of the feature that stands for it)
    _absorbed: tuple[tuple[Hashable, Hashable], ...] = ()

    _response_name: str | None = None  # where the method's usual noun would mislead
    _at_zero_offset: bool = False  # where the model's own predict differs from that

    @property
    def scale(self) -> str:
        """What the values measure, in words, such as ``"log-odds"``."""
        return self._bare_scale + " at zero offset" * self._at_zero_offset

    def _with_scale(self, table: Columns, scale: str | None = None) -> Columns:
        """Return a table with a last column that names its scale, by default ours."""
        n_rows = len(next(iter(table.values())))
        return {**table, "scale": np.full(n_rows, scale or self.scale, dtype=object)}

    @property
    def _bare_scale(self) -> str:
        """The scale without a word on any offset, by which results are compared."""
        response = self._response_name or _RESPONSES[self.response_method]
        scales = {None: response, "logit": "log-odds", "softmax": "class score"}
        return scales.get(self.link, f"log {response}")

    @property
    def _subject(self) -> str:
        """The scale and, if it is about one class or named output, which that is."""
        subject, name = self._bare_scale, self.output_names[0]
        if len(self.output_names) == 1 and self._names_outputs:
            subject += f" of {'class ' * (self.classes is not None)}{name!r}"
        return subject + " at zero offset" * self._at_zero_offset

    @property
    def _names_outputs(self) -> bool:
        """Whether the model has classes or several outputs, which text must name."""
        return self.classes is not None or self.output_names != ["prediction"]

    def _find_output(self, target: Any) -> tuple[int, Any]:
        """Return the position in the arrays that serves ``target``, and its name.

        The name is not that of the position if ``target`` is the other of two classes,
        whose values are the mirror image. Any other that is not held is refused.
        """
        names, classes = self.output_names, self.classes
        position = target_position(target, names, classes)
        if classes is None:
            return position, names[position]
        if (name := classes[position]) in names:
            return names.index(name), name
        if self.link == "log" or len(classes) != 2:
            raise ValueError(
                f"The {self.scale} of {name!r} does not follow from that of "
                f"{names[0]!r}. Compute it again, with target={name!r}."
            )
        return 0, name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(OnScale, Mapping[Hashable, _T]):
    """A read-only mapping from terms, as the caller wrote them, to their results."""

    _terms: dict[Hashable, _T]

    __eq__ = object.__eq__  # comparing dicts of arrays would raise
    __hash__ = object.__hash__

    def __getitem__(self, term: Hashable) -> _T:
        if term not in self:
            raise KeyError(f"{term!r} was not computed. The terms are {list(self)}.")
        return self._terms[self._own_key(term)]

    def __contains__(self, term: object) -> bool:
        return self._own_key(term) in self._terms

    def _own_key(self, term: Any) -> Hashable:
        """Return the key under which a term is kept, or ``term`` if there is none.

        Either may name a feature by a column that it absorbs.
        """
        if term in self._terms or not self._absorbed:
            return term
        owners = dict(self._absorbed)
        wanted = by_owners(term, owners)
        return next((k for k in self._terms if by_owners(k, owners) == wanted), term)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def summary(self) -> Any:
        """Tabulate the terms and outputs, strongest first.

        Returns
        -------
        frame : dataframe
            A row for each term and output, in the library of ``X`` (pandas for an
            array). ``scale`` says what its numbers measure.
        """
        return make_frame(self._with_scale(self._summary()), self._library)

    def to_frame(self) -> Any:
        """Return the values in tidy, long form.

        Returns
        -------
        frame : dataframe
            A row for each term, output and point, in the library of ``X`` (pandas
            for an array). Each column has one type: a point is in ``grid_0`` if it is
            a number, and else in ``level_0`` (as text), ``time_0`` or ``duration_0``.
            Further axes have the same columns, ending in ``_1`` and so on.
        """
        return as_frame(self._with_scale(self._long_form()), self._library)

    def _shown(self) -> Columns:
        return self._summary()

    def _summary_of(self, *names: str) -> Columns:
        """Return some columns of the summary, after those that tell its rows apart."""
        summary = self._summary()
        keys = ["term", "output"] if len(self.output_names) > 1 else ["term"]
        return {name: summary[name] for name in (*keys, *names)}

    @abstractmethod
    def _summary(self) -> Columns:
        """Return the table of ``summary()``."""

    @abstractmethod
    def _long_form(self) -> Columns:
        """Return the table of ``to_frame()``."""


def set_label(meanings: Sequence[AxisMeaning], labels: Mapping[Any, str]) -> str:
    """Return the words for features that act as one, with commas between them."""
    if len(meanings) == 1:
        return meanings[0].label(labels)
    return ", ".join(
        f"({meaning.label(labels)})" if meaning.others else meaning.label(labels)
        for meaning in meanings
    )

"""The five views, as the caller writes them."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, get_args

from .checks import check_choice

Scale = Literal["difference", "ratio", "exact"]
DateCycle = Literal["weekday", "day", "hour"]


@dataclass(frozen=True, repr=False)
class Related:
    """A view of columns that move together: one leads, and the others follow it.

    Moving the lead carries its followers along, so its curve is that of the whole
    group. A follower's own curve is about being unusual for its lead.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    lead : int or str
        The column that stands for the group.
    followers : list of {int, str}
        The columns that move with it. A lone column stands for a list of one.
    scale : {"difference", "ratio", "exact"}, default="difference"
        How a follower is compared with its usual value at the lead: less it, for
        numbers and times, or over it, for positive numbers. With ``"exact"`` the
        followers are functions of the lead, of any dtype, and have no curves.

    See Also
    --------
    suggest_views : Ask the model which views suit it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import Related, accumulated_local_effects
    >>> x = np.array([-1.0, 0.0, 1.0, 2.0])
    >>> X, views = np.column_stack([x, x**2]), [Related(0, [1], scale="exact")]
    >>> effect = accumulated_local_effects(lambda X: X @ [1, 1], X, views=views)[0]
    >>> effect.label, effect.values + 2
    ('x0, with x1', array([[0., 0., 2., 6.]]))
    """

    lead: int | str
    followers: Sequence[int | str]
    _: KW_ONLY
    scale: Scale = "difference"

    def __post_init__(self) -> None:
        check_choice(self.scale, "scale", get_args(Scale))
        _set(self, lead=_column(self.lead), followers=_columns(self.followers))

    def __repr__(self) -> str:
        return f"Related({self.lead!r}, {list(self.followers)}, scale={self.scale!r})"


@dataclass(frozen=True, repr=False)
class Cyclic:
    """A view of a column that goes round, such as an hour, a month or a direction.

    Its curve has one more interval, from its last value round to its first, and ends
    where it began.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    column : int or str
        A column of numbers that all lie within one period.
    period : float
        The length of the cycle, such as 24, 12 or 360.

    See Also
    --------
    SinCos : A cycle that two columns encode.

    Examples
    --------
    >>> from sklearn_ale import Cyclic, accumulated_local_effects
    >>> X, views = [[0], [6], [12], [18]], [Cyclic(0, 24)]
    >>> effects = accumulated_local_effects(lambda X: [h for h, in X], X, views=views)
    >>> effects[0].grid_values, effects[0].values
    ((array([ 0,  6, 12, 18, 24]),), array([[-9., -3.,  3.,  9., -9.]]))
    """

    column: int | str
    period: float

    def __post_init__(self) -> None:
        _set(self, column=_column(self.column), period=_period(self.period))

    def __repr__(self) -> str:
        return f"Cyclic({self.column!r}, {self.period!r})"


@dataclass(frozen=True, repr=False)
class SinCos:
    """A view of two columns that hold the sine and the cosine of one cyclic feature.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    name : str
        The name of the feature, which takes the place of both columns.
    sin, cos : int or str
        The columns. Their squares must sum to 1.
    period : float, default=360
        The feature runs from 0 to this, such as 24 for an hour.

    See Also
    --------
    Cyclic : A cycle in one column.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import SinCos, accumulated_local_effects
    >>> X = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
    >>> views = [SinCos("hour", 0, 1, period=24)]
    >>> hour = accumulated_local_effects(lambda X: X[:, 0], X, views=views)["hour"]
    >>> hour.grid_values, hour.values
    ((array([ 0.,  6., 12., 18., 24.]),), array([[ 0.,  1.,  0., -1.,  0.]]))
    """

    name: str
    sin: int | str
    cos: int | str
    _: KW_ONLY
    period: float = 360

    def __post_init__(self) -> None:
        _set(self, name=_name(self.name), period=_period(self.period))
        _set(self, sin=_column(self.sin), cos=_column(self.cos))

    def __repr__(self) -> str:
        columns = f"{self.sin!r}, {self.cos!r}"
        return f"SinCos({self.name!r}, {columns}, period={self.period!r})"


@dataclass(frozen=True, repr=False)
class DateParts:
    """A view of a column of times as its trend and its cycles, such as the weekday.

    For a column ``"when"`` the cycles are ``"when: weekday"`` (0 for Monday),
    ``"when: day"`` (of the month, from 1) and ``"when: hour"``, all in local time. The
    term ``"when"`` is the trend: the month if the day is split off, else the week if
    the weekday is, else the date. A part that is constant is left out.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    column : int or str
        A column of dates or times, with or without a zone.
    parts : list of {"weekday", "day", "hour"}, default=("weekday", "hour")
        The cycles to split off. A lone one stands for a list of one.

    See Also
    --------
    Cyclic : A cycle in a column of numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import DateParts, accumulated_local_effects
    >>> X = np.arange("2024-01-01", "2024-03-01", dtype="datetime64[D]")[:, None]
    >>> def is_open(X):
    ...     return np.is_busday(X[:, 0])
    >>> effects = accumulated_local_effects(is_open, X, views=[DateParts(0)])
    >>> list(effects), round(effects.r2, 6)
    ([0, 'x0: weekday'], 1.0)
    """

    column: int | str
    _: KW_ONLY
    parts: Sequence[DateCycle] = ("weekday", "hour")

    def __post_init__(self) -> None:
        _set(self, column=_column(self.column), parts=_date_cycles(self.parts))

    def __repr__(self) -> str:
        if self.parts == DateParts.parts:
            return f"DateParts({self.column!r})"
        return f"DateParts({self.column!r}, parts={list(self.parts)})"


@dataclass(frozen=True, repr=False)
class OneHot:
    """A view of one-hot columns as one categorical feature.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    name : str
        The name of the feature, which takes the place of the columns.
    columns : list of {int, str}
        Columns of 0 and 1, of which no row sets two. Rows that set none have the
        level ``"(other)"``.

    See Also
    --------
    suggest_views : Find such columns by their names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import OneHot, accumulated_local_effects
    >>> views = [OneHot("colour", [0, 1, 2])]
    >>> list(accumulated_local_effects(lambda X: X[:, 0], np.eye(3), views=views))
    ['colour']
    """

    name: str
    columns: Sequence[int | str]

    def __post_init__(self) -> None:
        _set(self, name=_name(self.name), columns=_columns(self.columns))

    def __repr__(self) -> str:
        return f"OneHot({self.name!r}, {list(self.columns)})"


View = Related | Cyclic | SinCos | DateParts | OneHot


def columns_of(view: View) -> tuple[int | str, ...]:
    """Return the columns that a view names, a lead or a sine first."""
    if isinstance(view, Related):
        return (view.lead, *view.followers)
    if isinstance(view, SinCos):
        return (view.sin, view.cos)
    return tuple(view.columns) if isinstance(view, OneHot) else (view.column,)


def _set(view: View, **fields: Any) -> None:
    """Store checked fields on a frozen view."""
    for name, value in fields.items():
        object.__setattr__(view, name, value)


def _column(column: Any) -> int | str:
    """Return a name or position as Python's own type, whose ``repr`` can be pasted."""
    if isinstance(column, str):
        return str(column)
    if isinstance(column, bool) or not isinstance(column, Integral):
        raise TypeError(
            f"{column!r} in a view is not a column. Give its name as a string, or its "
            "position as an integer."
        )
    return int(column)


def _columns(columns: Any) -> tuple[int | str, ...]:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    if not (found := tuple(map(_column, columns))):
        raise ValueError("A view's list of columns is empty. Name at least one.")
    return found


def _date_cycles(parts: Any) -> tuple[DateCycle, ...]:
    """Return the checked parts of a date, each once and in one order."""
    is_list = isinstance(parts, Iterable) and not isinstance(parts, str)
    if not (parts := list(parts) if is_list else [parts]):
        raise ValueError("parts is empty. Name 'weekday', 'day' or 'hour'.")
    for part in parts:
        check_choice(part, "parts", get_args(DateCycle))
    return tuple(part for part in get_args(DateCycle) if part in parts)


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A view's name must be a string; got {name!r}.")
    return str(name)


def _period(period: Any) -> float:
    """Return a period as a Python number, or raise unless it is positive and finite."""
    is_number = isinstance(period, Real) and not isinstance(period, bool)
    if not (is_number and 0 < period < inf):
        raise ValueError(
            f"period must be a positive number, such as 24 for hours; got {period!r}."
        )
    return int(period) if isinstance(period, Integral) else float(period)

"""The bases of all that users may store. ``_stored`` does the work.

That package knows every class, so these methods import it late.
"""

from os import PathLike
from typing import Any


class Versioned:
    """Pickles its attributes with the number of their format."""

    def __getstate__(self) -> dict[str, Any]:
        from .._stored.upgrades import FORMAT

        return {**vars(self), "format_version": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from .._stored.upgrades import upgrade

        state = dict(state)
        version = state.pop("format_version", 1)
        vars(self).update(upgrade(type(self), state, version))


class Stored(Versioned):
    """A result that can be written as JSON: a dataclass, in ``json_keys.py``."""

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

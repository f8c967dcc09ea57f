"""Loading the code that numba compiles, which is ``walk`` and ``twigs``.

Importing either imports numba, and compiles the code or reads it from numba's cache.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


class NumbaLoader:
    """Loads compiled code when a call first wants it, and notes if that fails."""

    @cached_property
    def is_available(self) -> bool:
        """Whether numba can be found. Importing it takes longer than a small call."""
        return bool(sys.modules.get("numba") or find_spec("numba"))

    def must_compile(self, module: str = "walk") -> bool:
        """Tell whether a module of this folder needs the compiler.

        It does unless numba's cache has an index for it, made by this version of Python
        since the source was written. A wrong answer costs only time.
        """
        if f"{__package__}.{module}" in sys.modules:
            return False
        try:
            # A folder's functions share one cache, and this one is never compiled.
            lazy = import_module("numba").njit(cache=True)(compiled)
            written = Path(__file__).with_stem(module).stat().st_mtime
            pattern = "{}.*.py{}{}*.nbi".format(module, *sys.version_info)
            indices = Path(lazy.stats.cache_path).glob(pattern)
            return not any(index.stat().st_mtime >= written for index in indices)
        except Exception as error:  # `load` reports a broken installation
            return isinstance(error, RuntimeError)  # no cache can be written

    def load(self, module: str = "walk") -> str | None:
        """Import a module of this folder. Return None, or a warning's text on failure.

        A failure also sets ``is_available`` to False.
        """
        try:
            import_module(f".{module}", __package__)
        except Exception as error:  # a broken installation can raise anything
            self.is_available = False
            return (
                f"numba is installed but does not work ({type(error).__name__}: "
                f"{error}), so this call ran without it. Tree models may take longer, "
                "and a score may be sampled that would have been exact. Reinstall or "
                "remove numba."
            )
        return None


def compiled(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    """Return a function compiled for the numba types of its arguments.

    The code is cached on disk where that is possible, and a damaged cache is rebuilt.
    """
    njit = partial(import_module("numba").njit, nogil=True, error_model="numpy")
    with suppress(Exception):  # unpickling a damaged file can raise anything
        return njit(types, cache=True)(function)
    with suppress(RuntimeError, OSError):  # the cache cannot be written anywhere
        njit(cache=True)(function).recompile()  # which empties it
        return njit(types, cache=True)(function)
    return njit(types)(function)

"""Forcing one engine, whatever the cost."""

from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

INSTALLED = ["bitsets", "walk"] if find_spec("numba") else ["bitsets"]


@contextmanager
def forced(engine):
    """Let the engine do all that it can."""
    from sklearn_ale._run import planning

    quicker = planning._quicker_engine

    def choose(group, trees, has_numba, wait=0):
        has_sets = any(len(n.features) > 1 and not n.n_edges for n in group)
        return "bitsets" if has_sets else engine, quicker(group, trees, has_numba)[1]

    with patch.object(planning, "_quicker_engine", choose):
        yield

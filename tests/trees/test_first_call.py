"""Code that is not yet compiled changes the engine of small work, and nothing else."""

import os
import subprocess
import sys
from itertools import product

import pytest

from sklearn_ale._run.planning import make_plan
from tests.trees.test_choice import curves, score, sizes


@pytest.mark.parametrize(("n_rows", "engine"), [(30_000, "bitsets"), (10**6, "walk")])
def test_only_large_work_waits_for_the_compiler(n_rows, engine):
    arguments = curves(n_rows), sizes(n_rows, 200, 31), "auto", True
    assert make_plan(*arguments).engines == {"walk"}
    assert make_plan(*arguments, must_compile=True).engines == {engine}


def test_the_cache_changes_no_method_and_no_pass():
    for n_rows, n_leaves in product([300, 3000, 30_000, 300_000], [8, 200, 12_000]):
        needs = [*curves(n_rows), score(n_rows, 0), score(n_rows, 0, 1)]
        arguments = needs, sizes(n_rows, 100, n_leaves), "auto", True
        cached, fresh = (make_plan(*arguments, must) for must in (False, True))
        assert [c.method for c in cached.choices] == [c.method for c in fresh.choices]
        assert cached.passes == fresh.passes


@pytest.mark.slow
def test_a_new_process_finds_the_cached_code(tmp_path):
    pytest.importorskip("numba")
    program = """
from sklearn_ale._trees.engine import NumbaLoader
loader = NumbaLoader()
print(loader.must_compile(), loader.load(), loader.must_compile())
"""
    command = [sys.executable, "-c", program]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for expected in ("True None False", "False None False"):
        printed = subprocess.check_output(command, env=environment, text=True)
        assert printed.strip() == expected

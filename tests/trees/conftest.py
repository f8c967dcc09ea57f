import pytest

from .engines import INSTALLED, forced


@pytest.fixture(params=["bitsets", "walk"])
def engine(request):
    if request.param not in INSTALLED:
        pytest.skip("the walk needs numba")
    with forced(request.param):
        yield request.param

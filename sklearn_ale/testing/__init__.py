"""Rules about a model for a test suite, and checks that an estimator can be inspected.

Importing this module does not need pytest.
"""

from .closeness import assert_effects_close
from .compatibility import check_compatibility, parametrize_with_compatibility_checks
from .rules import assert_monotonic, assert_no_effect

__all__ = [
    "assert_effects_close",
    "assert_monotonic",
    "assert_no_effect",
    "check_compatibility",
    "parametrize_with_compatibility_checks",
]

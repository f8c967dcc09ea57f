"""The library inside scikit-learn's workflows: the transformer and the scorers."""

import sys

from .._report import report

# The path under which 0.1 pickled its reports.
sys.modules[f"{__name__}.report"] = report

"""The path under which 0.1 pickled its reports."""

from .._report.report import ModelReport

__all__ = ["ModelReport"]

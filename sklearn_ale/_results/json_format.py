"""The base of the results that can be written as JSON."""

from .versions import Stored

__all__ = ["Stored"]

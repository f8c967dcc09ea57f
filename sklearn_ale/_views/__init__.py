"""Views: how each is fitted to a table, and how a table's structure is found."""

from . import periodic, related  # noqa: F401 (each registers its fit)

"""Views: how each is fitted to a table, and how a table's structure is found."""

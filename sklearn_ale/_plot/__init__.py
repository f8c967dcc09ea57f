"""The displays. matplotlib is imported only when something is drawn."""

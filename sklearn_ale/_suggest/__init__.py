"""The views that ``views="auto"`` takes, as a list for the caller."""

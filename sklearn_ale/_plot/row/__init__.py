"""The waterfall of one row's parts."""

"""Rules that pick out rows: the regions of an effect, and segments of any number."""

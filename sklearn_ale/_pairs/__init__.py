"""Ranking the pairs of features by what they add to the main effects."""

"""Accumulated local effects: main effects and pairs, by group and by fold too."""

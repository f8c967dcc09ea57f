"""The figures of accumulated local effects."""

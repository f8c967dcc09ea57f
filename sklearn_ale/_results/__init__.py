"""The result types and their tables."""

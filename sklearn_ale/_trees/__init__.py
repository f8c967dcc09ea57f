"""Exact effects from tree structure: one reader a library, and one engine."""

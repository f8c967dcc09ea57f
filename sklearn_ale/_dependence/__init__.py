"""The steps of an explainability call: choose each term's method, run, score."""

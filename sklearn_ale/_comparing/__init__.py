"""The steps of the calls that compare and check: segments, two models, and rules."""

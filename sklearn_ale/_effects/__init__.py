"""The steps of an ALE call: plan the grids, compute each term, assemble."""

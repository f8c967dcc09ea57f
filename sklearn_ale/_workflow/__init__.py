"""The library inside scikit-learn's workflows: transformer, scorers and report."""

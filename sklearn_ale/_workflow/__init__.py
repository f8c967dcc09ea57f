"""The library inside scikit-learn's workflows: the transformer and the scorers."""

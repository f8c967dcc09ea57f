"""From an estimator to its response at edited rows, and fitting it again.

``estimators`` chooses a response method, and ``response`` calls it and puts its answer
on the chosen scale. ``predictor`` does that for edited rows, in batches. ``columns``
reads what a model knows of the table, and ``fitting`` fits the clones that refits need.
"""

"""From an estimator to its response at edited rows, and fitting it again.

``estimators`` chooses a response method, ``output`` calls it, and ``response`` puts its
answer on the chosen scale. ``predictor`` does all that for edited rows, in ``batches``.
``fitting`` and ``fit_arguments`` fit the clones that refits need.
"""

"""Running one call.

``inputs`` holds the model and the table, and what has been learnt of them. ``start``
opens a ``Run`` on them, which asks ``planning`` how to compute each term, and turns
that plan into the jobs that run here or on the ``workers``.
"""

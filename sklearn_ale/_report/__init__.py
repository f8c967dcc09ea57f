"""The model report, in three steps.

1. ``examine.py`` computes all that needs the model or the rows, with ``measures.py``,
   into the classes of ``content.py``. ``sending.py`` drops the rows.
2. ``findings.py`` chooses what to say of those numbers.
3. ``page.py`` renders it.
"""

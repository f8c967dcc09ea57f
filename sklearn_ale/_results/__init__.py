"""What the public functions return, and all that can be done without the model.

A result holds arrays and names. ``base.py`` has the mapping from terms that most of
them are, and each kind has a file of its own. The other files serve them all:

- ``units.py``, ``slices.py`` and ``derived.py`` compute new effects from stored ones.
- ``tables.py`` prints results and makes their frames.
- ``versions.py``, ``packed.py`` and the two ``json_`` files store them.
"""

"""The steps of the calls that rest on local effects.

``call`` is a plain ALE call from top to bottom, and the place to start. ``plan`` gives
each term its grids, ``binned`` puts the rows on them, ``local`` gets the response at
the moved rows, and ``term`` makes an ``Effect`` of that. The other files build on those
steps: for groups and folds, refits, regions, ranked pairs, views and single rows.
"""

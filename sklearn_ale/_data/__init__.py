"""From the caller's table to plain columns, and from edited rows back to such a table.

Each kind of container is a ``Table``, which reads a ``Column`` and builds a batch of
rows with some ``Edit`` objects applied. A ``Schema`` says which features the columns
make under the caller's views, and a ``Dataset`` joins table, schema and weights. So the
code that computes effects never needs to know what holds the table.
"""

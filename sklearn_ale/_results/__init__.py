"""What the results of all features share: the mapping by term, tables and versions."""

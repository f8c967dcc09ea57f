"""What is known of each model library.

A library has one file here, named after its top-level package, whose ``ADAPTER``
is a subclass of ``adapter.Adapter``. ``adapt`` finds it by that name.
"""

from .adapter import Adapter, adapt, read_trees, split_pipeline, unwrap

__all__ = ["Adapter", "adapt", "read_trees", "split_pipeline", "unwrap"]

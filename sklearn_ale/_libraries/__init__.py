"""What is known of each model library.

Each has a subclass of ``adapter.Adapter``, which ``adapt`` finds by the model's
top-level package. If its trees can be read, it parses them into the form of ``parsed``.
"""

from .adapter import Adapter, adapt, read_trees, split_pipeline, unwrap

__all__ = ["Adapter", "adapt", "read_trees", "split_pipeline", "unwrap"]

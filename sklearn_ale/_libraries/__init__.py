"""What is known of each model library.

A library has a file here, named after its top-level package, whose ``ADAPTER`` is a
subclass of ``adapter.Adapter``. ``adapt`` finds it by that name. If its trees can be
read, a ``*_trees`` file beside it parses them into the form of ``parsed``.
"""

from .adapter import Adapter, adapt, read_trees, split_pipeline, unwrap

__all__ = ["Adapter", "adapt", "read_trees", "split_pipeline", "unwrap"]

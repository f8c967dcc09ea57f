"""Keeping a model's networks in evaluation mode, whoever calls them."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._libraries import split_pipeline


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Put PyTorch modules in evaluation mode, and afterwards back as they were.

    They are the model, the steps of its pipeline, or the owner of a bound method.
    """
    with ExitStack() as stack:
        if (module := getattr(sys.modules.get("torch.nn"), "Module", None)) is not None:
            steps, final = split_pipeline(model)
            for part in (*steps, getattr(final, "__self__", final)):
                if isinstance(part, module):
                    from .._libraries import torch

                    stack.enter_context(torch.evaluating(part))
        yield

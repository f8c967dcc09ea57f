"""Progress on standard error, with the time left."""

import sys
from contextlib import ExitStack
from typing import Any

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"


class Progress(ExitStack):
    """A bar over jobs of known cost. Leaving the context closes it."""

    def __init__(self, label: str, costs: list[int], verbose: int) -> None:
        super().__init__()
        self.costs, self.job, self.partial = costs, 0, 0
        self.bar: Any = None
        # Even a disabled bar would start tqdm's monitor thread. A program without a
        # console, as under pythonw, has no standard error.
        if verbose and sys.stderr is not None:
            from tqdm import tqdm

            total = max(1, sum(costs))
            bar = tqdm(desc=label, total=total, bar_format=_LAYOUT, smoothing=0)
            self.bar = self.enter_context(bar)

    def advance(self, cost: int) -> None:
        """Move the bar by part of the current job, but never past its estimate."""
        cost = min(cost, self.costs[self.job] - self.partial)
        self.partial += cost
        if self.bar is not None:
            self.bar.update(cost)

    def finish_job(self) -> None:
        """Move the bar to the end of the current job."""
        self.advance(self.costs[self.job])
        self.job, self.partial = self.job + 1, 0

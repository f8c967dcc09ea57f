"""Progress on standard error, with the time left."""

import sys
import time
from typing import Any


class Progress:
    """A bar over jobs of known cost. It is tqdm's if that is installed."""

    def __init__(self, label: str, costs: list[int], verbose: int) -> None:
        self.costs, self.job, self.partial = costs, 0, 0
        self.bar: Any = _open_bar(label, max(1, sum(costs))) if verbose else None

    def advance(self, cost: int) -> None:
        """Count part of the current job, whose cost is only an estimate."""
        cost = min(cost, self.costs[self.job] - self.partial)
        self.partial += cost
        if self.bar is not None:
            self.bar.update(cost)

    def finish_job(self) -> None:
        self.advance(self.costs[self.job])
        self.job, self.partial = self.job + 1, 0

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def _open_bar(label: str, total: int) -> Any:
    try:
        from tqdm import tqdm
    except ImportError:
        return _PlainBar(label, total)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    return tqdm(desc=label, total=total, bar_format=layout, smoothing=0)


class _PlainBar:
    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.done = label, total, 0
        self.start = self.shown = time.monotonic()

    def update(self, cost: int) -> None:
        self.done, now = self.done + cost, time.monotonic()
        if cost and (now - self.shown > 0.5 or self.done == self.total):
            gone, share = now - self.start, self.done / self.total
            line = (
                f"{self.label}: {share:4.0%}, {gone:.0f} s gone, "
                f"{gone / share - gone:.0f} s left"
            )
            print(f"\r{line}  ", end="", file=sys.stderr, flush=True)
            self.shown = now

    def close(self) -> None:
        print(file=sys.stderr)

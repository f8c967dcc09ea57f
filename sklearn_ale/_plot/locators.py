"""Tick locators that leave the strip for missing values blank."""

from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator
from matplotlib.ticker import MaxNLocator


class NumberLocator(MaxNLocator):
    """Takes as many ticks, up to six, as fit side by side when they are drawn."""

    def __init__(self, upper: float = np.inf, *, integer: bool = False) -> None:
        super().__init__(steps=[1, 2, 2.5, 5, 10], integer=integer)
        self.upper = upper

    def __call__(self) -> Any:
        for n_bins in (6, 5, 4, 3, 2):
            self.set_params(nbins=n_bins)
            ticks = np.asarray(super().__call__())
            if self._fit(ticks):
                break
        return ticks[ticks <= self.upper]

    def _fit(self, ticks: Any) -> bool:
        axis: Any = self.axis
        if axis.axis_name != "x" or len(ticks) < 2:
            return True
        points = axis.axes.bbox.width / axis.figure.dpi * 72
        pitch = points * (ticks[1] - ticks[0]) / np.ptp(axis.get_view_interval())
        return bool(pitch >= 6.4 * max(len(f"{tick:.7g}") for tick in ticks) + 8)


class DateLocator(AutoDateLocator):
    def __init__(self, upper: float, zone: Any) -> None:
        super().__init__(tz=zone, minticks=2, maxticks=6)
        self.upper = upper

    def __call__(self) -> Any:
        ticks = np.asarray(super().__call__())
        return ticks[ticks <= self.upper]

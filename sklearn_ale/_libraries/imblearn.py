"""imbalanced-learn. Its forests and bagged trees predict as scikit-learn's do."""

from typing import Any

from .sklearn import ScikitLearn


class ImbalancedLearn(ScikitLearn):
    def steps(self) -> list[Any] | None:
        if (steps := super().steps()) is None:
            return None
        # A sampler acts only while fitting.
        return [s for s in steps[:-1] if not hasattr(s, "fit_resample")] + steps[-1:]


ADAPTER = ImbalancedLearn

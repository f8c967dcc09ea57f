"""Accumulated local effects and explainability for scikit-learn models."""

from ._ale import accumulated_local_effects
from ._explainability import pd_explainability, pd_forward_selection
from ._interactions import rank_interactions
from ._results.effects import Effect, Effects
from ._results.explainabilities import Explainabilities, Explainability

__version__ = "0.1.0"

__all__ = [
    "ALEDisplay",
    "ALETransformer",
    "Effect",
    "Effects",
    "Explainabilities",
    "Explainability",
    "ModelReport",
    "PDExplainabilityDisplay",
    "accumulated_local_effects",
    "make_ale_scorer",
    "make_pd_scorer",
    "model_report",
    "pd_explainability",
    "pd_forward_selection",
    "rank_interactions",
]

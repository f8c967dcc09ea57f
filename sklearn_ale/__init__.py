"""Accumulated local effects and explainability for scikit-learn models."""

from . import _stored  # noqa: F401  (first: it sees to the imports of old pickles)
from ._ale import accumulated_local_effects
from ._compare import compare_models
from ._explainability import pd_explainability, pd_forward_selection
from ._groups import effects_by_fold, effects_by_group
from ._h_statistics import h_statistics
from ._interactions import rank_interactions
from ._plot.effects.ale_display import ALEDisplay
from ._plot.h.h_display import HStatisticsDisplay
from ._plot.pd.pd_display import PDExplainabilityDisplay
from ._plot.row.row_display import RowDisplay
from ._refit import refit_effects
from ._regions import find_regions
from ._report.claims import Finding
from ._report.report import ModelReport, model_report
from ._results.collection import EffectsCollection
from ._results.effects import Effect, Effects
from ._results.explainabilities import Explainabilities, Explainability
from ._results.h_statistics import HPair, HPairs, HStatistics, HTerm
from ._results.model_comparison import ModelComparison
from ._results.ranked_pairs import RankedPairs
from ._results.regions import RegionalEffect, RegionalEffects
from ._results.row_explanations import RowExplanations
from ._results.segments import Segment, Segments
from ._rows import explain_rows
from ._segments import find_segments
from ._stored.json_format import load_json
from ._suggest import suggest_views
from ._view_types import Cyclic, DateParts, OneHot, Related, SinCos
from ._workflow.scorers import make_ale_scorer, make_pd_scorer
from ._workflow.transformer import ALETransformer

__version__ = "0.4.0"

__all__ = [
    "ALEDisplay",
    "ALETransformer",
    "Cyclic",
    "DateParts",
    "Effect",
    "Effects",
    "EffectsCollection",
    "Explainabilities",
    "Explainability",
    "Finding",
    "HPair",
    "HPairs",
    "HStatistics",
    "HStatisticsDisplay",
    "HTerm",
    "ModelComparison",
    "ModelReport",
    "OneHot",
    "PDExplainabilityDisplay",
    "RankedPairs",
    "RegionalEffect",
    "RegionalEffects",
    "Related",
    "RowDisplay",
    "RowExplanations",
    "Segment",
    "Segments",
    "SinCos",
    "accumulated_local_effects",
    "compare_models",
    "effects_by_fold",
    "effects_by_group",
    "explain_rows",
    "find_regions",
    "find_segments",
    "h_statistics",
    "load_json",
    "make_ale_scorer",
    "make_pd_scorer",
    "model_report",
    "pd_explainability",
    "pd_forward_selection",
    "rank_interactions",
    "refit_effects",
    "suggest_views",
]

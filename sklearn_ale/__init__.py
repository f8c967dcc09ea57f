"""Accumulated local effects and explainability for scikit-learn models."""

from . import _stored  # noqa: F401  (first: it sees to the imports of old pickles)
from ._ale.call import accumulated_local_effects
from ._ale.collection import EffectsCollection
from ._ale.effects import Effect, Effects
from ._ale.groups import effects_by_fold, effects_by_group
from ._ale.view_choice import suggest_views
from ._base.view_types import Cyclic, DateParts, OneHot, Related, SinCos
from ._compare.function import compare_models
from ._compare.result import ModelComparison
from ._dependence.explainability import pd_explainability, pd_forward_selection
from ._dependence.explainability_result import Explainabilities, Explainability
from ._dependence.h_result import HPair, HPairs, HStatistics, HTerm
from ._dependence.h_statistics import h_statistics
from ._pairs.function import RankedPairs, rank_interactions
from ._plot.ale_display import ALEDisplay
from ._plot.h_display import HStatisticsDisplay
from ._plot.pd_display import PDExplainabilityDisplay
from ._plot.row_display import RowDisplay
from ._refit.function import refit_effects
from ._report.content import Finding
from ._report.report import ModelReport, model_report
from ._rows.function import explain_rows
from ._rows.result import RowExplanations
from ._stored.json_format import load_json
from ._subgroups.region_result import RegionalEffect, RegionalEffects
from ._subgroups.regions import find_regions
from ._subgroups.segments import Segment, Segments, find_segments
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

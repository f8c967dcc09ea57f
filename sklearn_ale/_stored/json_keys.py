"""The records of the JSON format: each one's type, and its keys in order.

``doc/guide/storing.rst`` documents them, so a type or key is never renamed. A key holds
the attribute of its name, or the one that follows its ``=``. A new field of a class
needs a key here, and a default for the files that lack it.
"""

from .._ale.collection import EffectsCollection
from .._ale.effect import Effect
from .._ale.effects import Effects
from .._ale.mean_response import Anchors, MeanRow, Nodes
from .._base.view_types import Cyclic, DateParts, OneHot, Related, SinCos
from .._compare.result import ModelComparison
from .._data.features import AxisMeaning, Feature, Layout
from .._dependence.explainability_result import Explainabilities, Explainability, Packed
from .._dependence.h_result import HPair, HPairs, HStatistics, HTerm
from .._pairs.function import RankedPairs
from .._report.content import Finding, Measure, Quality
from .._report.report import ModelReport
from .._rows.result import RowExplanations
from .._subgroups.conditions import Levels, Range
from .._subgroups.region_result import RegionalEffect, RegionalEffects
from .._subgroups.segments import Segment, Segments
from .._views.periodic import Angle, Cycle, DatePart
from .._views.related import ExactLead, Relative, Ruler

_SCALE = """output_names classes response_method link views library=_library
    absorbed=_absorbed response_name=_response_name at_zero_offset=_at_zero_offset
    identifiers"""
_EFFECTS = f"""{_SCALE} mean_prediction r2 cumulative_r2 n_refits refit_errors
    has_all_features=_all_features auxiliary=_auxiliary layout=_layout
    response_std=_response_std term_features=_features terms=_terms"""
_SAMPLE = f"{_SCALE} method n_samples n_rows sampled_rows sampled_weights terms=_terms"
_RULE = "conditions=_conditions layout=_layout"

_KEYS: dict[type, str] = {
    # Results
    Effect: """features grid_values is_categorical is_ordered time_zones deciles values
        counts grid_shares n_samples n_missing missing_count max_samples_per_bin
        importance row_mean rounding method std_error local_std share_rising
        share_falling missing_effect missing_std comparisons window reference uncentred
        ice ice_rows refit_values refit_missing_effects importance_std p_value
        n_units=_n_units
        reference_levels n_lone_rows nearest_rows first_missing second_missing
        both_missing counts_with_missing meanings=_meanings columns=_columns
        percentiles=_percentiles has_given_order=_has_given_order
        observed_error=_observed_error ice_heights=_ice_heights rests=_rests
        joint_rests=_joint_rests""",
    Effects: _EFFECTS,
    RankedPairs: f"r2_gain main_effects_r2 left_out doubtful {_EFFECTS}",
    EffectsCollection: "kind name note level_orders deciles",
    Explainability: """features feature_values levels time_zones score output_scores
        std_error partial_dependence method n_draws meanings=_meanings""",
    Explainabilities: f"""{_SCALE} predictions sample_weight rows
        has_all_features=_all_features terms=_terms""",
    HTerm: """features h2 main_importance total_importance h2_std main_importance_std
        total_importance_std by_output meanings=_meanings""",
    HPair: "features strength h2 strength_std h2_std by_output meanings=_meanings",
    HPairs: _SAMPLE,
    HStatistics: f"h2 h2_std by_output {_SAMPLE} pairs",
    RegionalEffect: f"name splits split_gains effects {_RULE}",
    RegionalEffects: f"{_SCALE} main_effects terms=_terms",
    Segment: f"share mean mean_elsewhere std_error p_value n_samples {_RULE}",
    Segments: """n_tested n_samples n_groups level views library=_library
        identifiers segments=_segments""",
    ModelComparison: """shift distance distances n_samples flipped flipped_share
        threshold loss old_loss new_loss loss_change loss_change_std loss_p_value
        is_constant=_is_constant n_gained=_n_gained effects curves segments""",
    RowExplanations: f"""{_SCALE} values from_curves std_error base predictions
        term_names row_values time_zones outside positions n_permutations
        method effects index=_labels term_keys=_keys meanings=_meanings""",
    ModelReport: """title names labels findings scoring scores n_samples n_search_rows
        max_evaluations max_samples_per_bin errors notes views library=_library
        is_weighted=_is_weighted y_name=_y_name caveat=_caveat measures=_measures
        qualities=_qualities additive_in=_additive_in n_left_out=_n_left_out effects
        interactions explainabilities h_statistics regions error_segments
        comparisons""",
    # Views
    Cyclic: "column period",
    DateParts: "column parts",
    OneHot: "name columns",
    Related: "lead followers scale",
    SinCos: "name sin cos period",
    # Parts of results
    Anchors: "overall effects means slopes",
    Angle: "name period",
    AxisMeaning: "kind column others period",
    Cycle: "name start period",
    DatePart: "name part time_zone takes_missing",
    ExactLead: "",
    Feature: "name key positions categorical members coordinate view_meaning",
    Finding: """kind features text section model compared_with output scale numbers
        changes rule""",
    Layout: "labels n_columns",
    Levels: "feature levels taken takes_unseen takes_missing names_missing",
    MeanRow: "overall rests weights",
    Measure: "output typical share joint step step_share turns regional_steps",
    Nodes: "overall rests weights",
    Packed: "n_rows usual rows others",
    Quality: "scores output deviation actual expected std_error",
    Range: "feature low high takes_values takes_missing names_missing is_zoned",
    Relative: "ruler lead_ruler lead_knots knots bounds is_whole",
    Ruler: "name dtype origin log",
}

# The class of each type, and for each class the attribute of each key.
CLASSES = {kind.__name__: kind for kind in _KEYS}
ATTRIBUTES = {
    kind: {key.partition("=")[0]: key.rpartition("=")[2] for key in keys.split()}
    for kind, keys in _KEYS.items()
}

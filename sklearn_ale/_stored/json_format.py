"""Results as JSON.

A result, or a part of one, is a *record*: an object with a ``type`` and the keys that
``_KEYS`` lists for it. Loading looks the type up there, and fills a blank instance:
nothing that a file names is imported or called. ``json_values.py`` has the values in a
record.
"""

import json
import re
from dataclasses import MISSING, fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, get_origin

import narwhals.stable.v2 as nw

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
from .._results.base import Stored
from .._rows.result import RowExplanations
from .._subgroups.conditions import Levels, Range
from .._subgroups.region_result import RegionalEffect, RegionalEffects
from .._subgroups.segments import Segment, Segments
from .._views.periodic import Angle, Cycle, DatePart
from .._views.related import ExactLead, Relative, Ruler
from .json_values import VALUE_TYPES, Json, read_value, write_value
from .upgrades import AXIS_FIELDS, State, upgrade

# The records of the JSON format: each one's type, and its keys in order.
#
# ``doc/guide/storing.rst`` documents them, so a type or key is never renamed. A key
# holds the attribute of its name, or the one that follows its ``=``. A new field of a
# class needs a key here, and a default for the files that lack it.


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


FORMAT = 2
_STATE_FORMAT = 4  # of `upgrades.py`, whose attributes the keys name
_TEXT = re.compile(r'^\s*(\{|$)|["\n]')  # tells JSON from the name of a file
_WIDTH = 88  # characters, within which a nested value stays on one line


def write_json(result: Stored, path: str | PathLike[str] | None) -> str:
    """Return a result's text, which also goes to any ``path``."""
    document = {"sklearn_ale_format": FORMAT, "result": _write(result)}
    # Half of a surrogate pair, which a name may hold, exists only as an escape.
    encoded = f"{_lay_out(document)}\n".encode(errors="backslashreplace")
    if path is not None:
        Path(path).write_bytes(encoded)
    return encoded.decode()


def load_json(path_or_text: str | PathLike[str]) -> Any:
    """Read a result that ``to_json`` wrote.

    Unlike a pickle, the file cannot make Python run any code. Later releases read it.

    Read more in the :ref:`User Guide <storing>`.

    Parameters
    ----------
    path_or_text : str or path-like
        A file in UTF-8, or the JSON itself. A string is JSON if it begins with ``{``,
        or holds a double quote or a line break.

    Returns
    -------
    result : object
        Of the class that was written. It prints, plots and predicts as that did.

    Raises
    ------
    ValueError
        If the text is cut short or damaged, holds no result, or needs a newer release.

    See Also
    --------
    Effects.to_json : Write effects. Every other result has the same method.

    Examples
    --------
    >>> from sklearn_ale import accumulated_local_effects, load_json
    >>> effects = accumulated_local_effects(lambda X: [2 * a for a, in X], [[0], [1]])
    >>> load_json(effects.to_json()).predict([[0.25]])
    array([0.5])
    """
    source, document = _parse(path_or_text)
    version = document.get("sklearn_ale_format") if isinstance(document, dict) else None
    if type(version) is not int:
        raise ValueError(
            f"{source} is truncated or foreign: it has no number 'sklearn_ale_format'. "
            "Pass what a result's to_json wrote."
        )
    try:
        if version > FORMAT:
            raise _NewerError(f"it has format {version}, and this one reads {FORMAT}")
        result = _read(version, document["result"])
        if not isinstance(result, Stored):
            raise ValueError("it holds no result")
        repr(result)  # a part of the wrong type shows only when it is used
    except _NewerError as error:
        raise ValueError(
            f"{source} was written by a newer sklearn_ale: {error}. Upgrade to load it."
        ) from None
    except _DAMAGE as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{source} is damaged: {what}. Write it again with to_json."
        ) from error
    return result


class _NewerError(Exception):
    """The file holds something that this release does not know."""


# What a value of the wrong type or size makes a constructor raise.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    SyntaxError,  # NumPy's, for a dtype
    TypeError,
    ValueError,
)


def _parse(path_or_text: Any) -> tuple[str, Json]:
    """Return how an error message names the source, and its JSON; None if foreign."""
    if not isinstance(path_or_text, str | PathLike):
        raise TypeError(
            f"load_json takes a path, or JSON as a string; got "
            f"{type(path_or_text).__name__}."
        )
    is_text = isinstance(path_or_text, str) and _TEXT.search(path_or_text)
    source = "The text" if is_text else f"The file '{path_or_text}'"
    try:
        if is_text:
            text = str(path_or_text).removeprefix("\N{BYTE ORDER MARK}")
        else:
            text = Path(path_or_text).read_text(encoding="utf-8-sig")
        # Parsing takes many times a text's size, so a foreign one is not parsed.
        return source, json.loads(text) if "sklearn_ale_format" in text else None
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{source} is truncated, or is not JSON in UTF-8 ({error}). Write it again "
            "with to_json."
        ) from None


def _write(value: Any) -> Json:
    """Return a result, a part of one or a plain value as JSON."""
    # A caller's own subclass is written as the class that it derives from.
    kind = next((k for k in type(value).__mro__ if k in ATTRIBUTES), None)
    if kind is None:
        return write_value(value, _write)
    record: Json = {"type": kind.__name__}
    held = vars(value)  # with large arrays as they are stored, packed
    if isinstance(value, Effect):
        held = held | {
            name: tuple(getattr(axis, field) for axis in value._axes)
            for field, name in AXIS_FIELDS.items()
        }
    for key, name in ATTRIBUTES[kind].items():
        record[key] = _write(held[name] if name in held else getattr(value, name))
    if isinstance(value, dict):
        record["members"] = _write(dict(value))
    return record


def _read(version: int, item: Json) -> Any:
    """Return the result, part or value that an item of the format ``version`` holds."""
    read = partial(_read, version)
    if isinstance(item, list):
        return list(map(read, item))
    if not isinstance(item, dict):
        return item
    if (name := item["type"]) in VALUE_TYPES:
        return read_value(item, read)
    if name not in CLASSES:
        raise _NewerError(f"it holds a {name!r}, which this one does not know")
    kind: Any = CLASSES[name]
    instance = kind.__new__(kind)
    if isinstance(instance, dict):
        instance.update(read(item.pop("members")))
    if version == 1:  # it has the attributes themselves, and the format of their state
        state, state_format = item["value"], item.get("version", 1)
    else:
        state, state_format = _by_attribute(kind, item), _STATE_FORMAT
    state = {attribute: read(value) for attribute, value in state.items()}
    vars(instance).update(_checked_fields(kind, upgrade(kind, state, state_format)))
    return instance


def _by_attribute(kind: type, record: dict[str, Json]) -> State:
    """Return a record's items under the names of the attributes that they fill."""
    attributes = ATTRIBUTES[kind]
    # Such a key may change the sense of the others.
    if unknown := sorted(record.keys() - {"type", *attributes}):
        raise _NewerError(f"its {kind.__name__} has the unknown key {unknown[0]!r}")
    return {name: record[key] for key, name in attributes.items() if key in record}


def _checked_fields(kind: Any, state: State) -> State:
    """Return a value for each field of a dataclass: the file's, or else its default."""
    found = {}
    for field in fields(kind):
        if field.name in state or field.default is field.default_factory is MISSING:
            found[field.name] = state[field.name]
        elif field.default_factory is MISSING:
            found[field.name] = field.default
        else:
            found[field.name] = field.default_factory()
        declared, is_dict = get_origin(field.type), isinstance(found[field.name], dict)
        if declared in (tuple, list, dict) and is_dict != (declared is dict):
            raise ValueError(f"its {field.name!r} is no {declared.__name__}")
    library = found.get("_library", "pandas")  # which making a frame will import
    if nw.Implementation.from_string(library) is nw.Implementation.UNKNOWN:
        raise ValueError(f"{library!r} is no library of dataframes")
    return found


def _lay_out(item: Json, indent: str = "") -> str:
    """Return JSON as text, with a line for each field and each list of plain values.

    A changed curve is then one changed line. The standard indentation would give each
    number a line, and none would put everything on one.
    """
    dump = partial(json.dumps, ensure_ascii=False, allow_nan=False)
    if not isinstance(item, dict | list):
        return dump(item)
    values = item.values() if isinstance(item, dict) else item
    if not any(isinstance(value, dict | list) for value in values):
        return dump(item)
    keys = [f"{dump(key)}: " for key in item] if isinstance(item, dict) else None
    parts = [_lay_out(value, f"{indent} ") for value in values]
    parts = parts if keys is None else list(map(str.__add__, keys, parts))
    start, end = "[]" if keys is None else "{}"
    if "\n" not in (line := ", ".join(parts)) and len(line) <= _WIDTH:
        return f"{start}{line}{end}"
    lines = ",\n".join(f"{indent} {part}" for part in parts)
    return f"{start}\n{lines}\n{indent}{end}"

"""A model report as HTML. Every name passes through ``escape``."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.column import object_array
from .._plot.effects.display import ALEDisplay
from .._results.tables import as_html
from . import report_figures

if TYPE_CHECKING:
    from .report import ModelReport

_STYLE = """
.ale-report { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: auto;
  padding: 0 16px 16px; color: #1c1c1c; background: #fff }
.ale-report h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
.ale-report p, .ale-report li { max-width: 50em }
.ale-report table { border-collapse: collapse; display: block; overflow-x: auto;
  font-variant-numeric: tabular-nums }
.ale-report th, .ale-report td { padding: 4px 12px; border-bottom: 1px solid #e4e4e4 }
.ale-report td { white-space: nowrap }
.ale-report img { max-width: 100%; height: auto; display: block; margin: 12px 0 }
.ale-report .failed { color: #a11 }
"""


def page(report: "ModelReport") -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Model report</title></head><body>{body(report)}</body></html>\n"
    )


def body(report: "ModelReport") -> str:
    sections = [_overview(report)]
    if report.effects:
        sections += [_main_effects(report), _interactions(report)]
    sections.append(_method(report))
    return f'<style>{_STYLE}</style><div class="ale-report">{"".join(sections)}</div>'


def _image(figure: Any, description: str) -> str:
    source, width = report_figures.as_data_uri(figure)
    return f'<img src="{source}" width="{width}" alt="{escape(description)}">'


def _overview(report: "ModelReport") -> str:
    table = report._table()
    models = f"{len(report.names)} model{'s' * (len(report.names) > 1)}"
    kept = np.array([name in report.effects for name in report.names])
    html = f"<h1>Model report</h1><p>{models} on {report.n_samples:,} rows.</p>"
    for name, error in report.errors.items():
        html += (
            f'<p class="failed"><strong>{escape(name)} failed.</strong> '
            f"{escape(error)}</p>"
        )
    if not kept.any():
        return html
    columns = {
        "Model": table["model"][kept],
        **(
            {f"Score ({report.scoring})": table["score"][kept]} if report.scores else {}
        ),
        "Main effects show (r2)": table["r2"][kept],
        "Best single feature": table["best_feature"][kept],
        "It shows (explainability)": table["explainability"][kept],
        "Scale": object_array([effects.scale for effects in report.effects.values()]),
    }
    return (
        f"{html}<h2>Accuracy and explainability</h2>"
        "<p>The score says how well a model predicts. The two shares say how much of "
        "the variance of its own predictions the plots show: 1 means that nothing is "
        f"hidden.</p>{as_html(columns, len(kept), '.3f')}"
        + _image(report.plot(), "Each model's score against its explainability")
    )


def _main_effects(report: "ModelReport") -> str:
    figure, n_hidden = report_figures.draw_main_effects(report.effects)
    rest = f" The {n_hidden} weakest features are not drawn." if n_hidden else ""
    return (
        "<h2>Main effects</h2><p>How each model's response changes with a feature, "
        "relative to its average, with the most important feature first. Each panel "
        "has its own scale. Marks along the bottom are deciles: trust a curve where "
        f"they are dense.{rest}</p>"
        + _image(figure, "The models' accumulated local effects, overlaid")
    )


def _interactions(report: "ModelReport") -> str:
    html = (
        "<h2>Strongest interactions</h2><p>What two features do together, beyond their "
        "main effects. Importance is the standard deviation of that over the rows.</p>"
    )
    for name in report.effects:
        html += f"<h3>{escape(name)}</h3>"
        if not (pairs := report.interactions.get(name)):
            html += "<p>No interactions were found.</p>"
            continue
        summary = pairs._summary()
        columns = {"Pair": summary["term"], "Importance": summary["importance"]}
        target = None
        if len(pairs.output_names) > 1:
            columns["Output"], strongest = summary["output"], summary["output"][0]
            target = strongest if pairs.classes else pairs.output_names.index(strongest)
        html += as_html(columns, 4 * len(pairs), ".3g")
        html += _image(
            ALEDisplay(pairs).plot(target=target).figure_, f"Interactions of {name}"
        )
    return html


def _method(report: "ModelReport") -> str:
    cap = report.max_samples_per_bin
    sampling = (
        f"Effects predict at most {cap} rows, drawn at random, in each bin. Main "
        "effects that are read from a model's trees use every row."
    )
    items = [
        "Effects use every row." if cap is None else sampling,
        f"Each explainability score may take {report.max_evaluations:,} evaluations, "
        "or four a row if that is more. It is exact where that suffices, or a "
        "model's trees can be read.",
        "Bands hold each model fixed. They do not cover refitting it.",
    ]
    for name, results in report.explainabilities.items():
        if errors := [r.std_error for r in results.values() if r.method == "sample"]:
            items.append(
                f"{name}: {len(errors)} of {len(results)} scores are sampled, with a "
                f"standard error of at most {max(errors):.2g}."
            )
    items += [
        f"{name}: {note}" for name, notes in report.notes.items() for note in notes
    ]
    listed = "".join(f"<li>{escape(item)}</li>" for item in items)
    return f"<h2>Budgets and notes</h2><ul>{listed}</ul>"

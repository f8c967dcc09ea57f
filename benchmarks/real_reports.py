"""Whether reports on twenty real tables are short, possible and consistent.

    python benchmarks/real_reports.py [--text] [names of tables]

The tables are those of views.py, cut to 1,500 rows. A linear model, LightGBM and a
forest of 15 trees are fitted on a third, and reported on the rest. Every other table
is made a classification, of whether the target is below its mean. It prints each
fault, and with ``--text`` each finding.
"""

import sys
import time
import warnings

import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from views import TABLES, load, models

from sklearn_ale import model_report

MAX_FINDINGS = 12


def classifiers():
    return {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()),
        "booster": lightgbm.LGBMClassifier(verbose=-1, random_state=0),
        "forest": RandomForestClassifier(15, random_state=0),
    }


def impossible(report, response, y):
    """Yield each size that exceeds the range of the predictions, or of the errors."""
    for finding in report.findings:
        if any(
            abs(change.size) > np.ptp(response) + 1e-9 for change in finding.changes
        ):
            yield f"the predictions span {np.ptp(response):.4g}: {finding}"
        if abs(finding.numbers.get("gap", 0)) > np.abs(y - response).max():
            yield f"no error is so large: {finding}"


def contradictions(report, response, y):
    """Yield each number that disagrees with another, or with the predictions."""
    by_kind = {finding.kind: finding for finding in report.findings}
    numbers = by_kind["score"].numbers
    key, metric = ("auc", roc_auc_score) if "auc" in numbers else ("r2", r2_score)
    if not np.allclose([numbers[key], *report.scores.values()], metric(y, response)):
        yield f"the scores are {numbers} and {report.scores}"

    shares = by_kind["importance"].numbers
    ranked = [shares[feature] for feature in by_kind["importance"].features]
    if ranked != sorted(ranked, reverse=True) or sum(ranked) > 1 + 1e-9:
        yield f"the leaders have {shares}"
    curves = [f.features[0] for f in report.findings if f.kind == "curve"]
    named = [feature for feature in by_kind["importance"].features if feature in curves]
    if curves[: len(named)] != named:
        yield f"the curves {curves} are not in the leaders' order"

    (effects,) = report.effects.values()
    gains = [f.numbers["gain"] for f in report.findings if f.kind == "pair"]
    gains += [f.numbers["joint_share"] for f in report.findings if "joint" in f.kind]
    if sum(gains) > 1 - max(effects.r2, 0) + 1e-6:
        yield f"interactions have {gains}, and the curves {effects.r2:.3f}"
    for one in ({"additive", "pair"}, {"additive", "region"}):
        if one <= {*by_kind}:
            yield f"it has both of {one}"
    if {"no_miscalibration", "error_segment"} <= {*by_kind}:
        yield "it has a segment of errors, and none"

    for finding in report.findings:
        if finding.kind == "curve" and finding.features[0] in effects:
            effect, (change,) = effects[finding.features[0]], finding.changes
            ends = np.interp(change[:2], effect.grid_values[0], effect.values[0])
            if (ends[1] - ends[0]) * change.size < 0:
                yield f"its figure goes the other way: {finding}"


def main(names, *, with_text):
    counts, n_faults = [], 0
    for name in names:
        X, y, _ = load(name, 2250)  # of which it holds a third back
        is_classes = list(TABLES).index(name) % 2
        y = 1 * (y < y.mean()) if is_classes else y
        n_fit = len(X) // 3
        for kind, model in (classifiers() if is_classes else models()).items():
            model.fit(X[:n_fit], y[:n_fit])
            rows, actual = X[n_fit:], y[n_fit:]
            report = model_report(model, rows, actual)
            response = (
                model.predict_proba(rows)[:, 1] if is_classes else model.predict(rows)
            )
            faults = [
                *impossible(report, response, actual),
                *contradictions(report, response, actual),
            ]
            counts.append(len(report.findings))
            faults += ["too many findings"] * (counts[-1] > MAX_FINDINGS)
            n_faults += len(faults)
            lines = [f"FAULT {fault}" for fault in faults]
            lines += list(report.findings) * with_text
            print(f"{name}, {kind}: {counts[-1]}", *lines, sep="\n  ", flush=True)
    print(
        f"{len(counts)} reports of {min(counts)} to {max(counts)} findings, with "
        f"{n_faults} faults ({time.process_time():.0f} s)."
    )
    if n_faults:
        sys.exit("The target was missed.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = [name for name in sys.argv[1:] if name != "--text"]
    main(names or TABLES, with_text="--text" in sys.argv)

"""Make one seeded report, and check all that it says."""

from copy import deepcopy
from typing import NamedTuple
from unittest.mock import patch

from sklearn_ale import model_report
from sklearn_ale._report.sending import pool_rare_values

from .checker import Checker
from .generator import make_case

# These pass on a message of the library, and claim no number of their own.
UNCHECKED = ("warning", "other_pairs")


class Verdict(NamedTuple):
    case: str
    kinds: list[str]  # of the findings that were checked
    false: list[tuple[str, str]]  # a finding's kind, and its text with the reasons
    missed: list[str]
    has_pair: bool  # a planted pair was strong enough that it had to be found


def report_on(case):
    """Return a case's report, with as ``uncut`` its results before any were pooled.

    A share of the variance is of all rows, also of those beyond a drawn axis.
    """

    def keep_and_pool(report, data):
        uncut.append(deepcopy(report))
        pool_rare_values(report, data)

    uncut = []
    with patch("sklearn_ale._report.examine.pool_rare_values", keep_and_pool):
        report = model_report(case.models, case.seen.X, **case.options)
    report.uncut = uncut[0]
    return report


def judge(seed):
    case = make_case(seed)
    report = report_on(case)
    checker = Checker(case, report)
    findings = [found for found in report.findings if found.kind not in UNCHECKED]
    false = [
        (finding.kind, f"{finding.text} BUT {'; '.join(faults)}")
        for finding in findings
        if (faults := checker.faults(finding))
    ]
    # A part that could not be computed is left out with a note, which is a miss here.
    missed = [f.text for f in report.findings if "It has no " in f.text]
    return Verdict(
        str(case),
        [finding.kind for finding in findings],
        false,
        missed + checker.misses(),
        any(map(checker.planted_pair, report.effects)),
    )

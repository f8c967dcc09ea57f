"""Make one seeded report, and check all that it says."""

from copy import deepcopy
from typing import NamedTuple
from unittest.mock import patch

from sklearn_ale import model_report
from sklearn_ale._report.sending import make_fit_to_send

from .checker import Checker
from .generator import make_case


class Verdict(NamedTuple):
    case: str
    kinds: list[str]  # of the findings
    false: list[tuple[str, str]]  # a finding's kind, and its text with the reasons
    planted: dict[str, bool]  # what had to be said, and whether it is


def report_on(case):
    """Return a case's report, with as ``uncut`` its results before any were pooled.

    A share of the variance is of all rows, also of those beyond a drawn axis.
    """

    def keep_and_pool(report, data):
        uncut.append(deepcopy(report))
        make_fit_to_send(report, data)

    uncut = []
    with patch("sklearn_ale._report.examine.make_fit_to_send", keep_and_pool):
        report = model_report(case.models, case.seen.X, **case.options)
    report.uncut = uncut[0]
    return report


def judge(seed):
    case = make_case(seed)
    report = report_on(case)
    checker = Checker(case, report)
    false = [
        (finding.kind, f"{finding.text} BUT {'; '.join(faults)}")
        for finding in report.findings
        if (faults := checker.faults(finding))
    ]
    kinds = [finding.kind for finding in report.findings]
    return Verdict(str(case), kinds, false, checker.planted())

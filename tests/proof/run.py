"""Make one seeded report, and check all that it says."""

from typing import NamedTuple

from sklearn_ale import model_report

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
    return model_report(case.models, case.seen.X, **case.options)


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

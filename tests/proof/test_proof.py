"""A few reports on known models, and that the checker can tell a false finding.

benchmarks/findings.py runs several hundred.
"""

from dataclasses import replace

import pytest

from .checker import Checker
from .generator import make_case
from .run import judge, report_on

SEEDS = [
    19,
    27,
    38,
    *(pytest.param(i, marks=pytest.mark.slow) for i in (23, 26, 29, 35, 39)),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_finding_is_true_and_nothing_planted_is_missed(seed):
    verdict = judge(seed)
    assert len(verdict.kinds) > 5
    assert (verdict.false, verdict.missed) == ([], []), verdict.case


@pytest.fixture(scope="module")
def checker():
    case = make_case(33)  # led by gaps, whose missingness interacts with b
    return Checker(case, report_on(case))


def scaled(finding, factor):
    changes = tuple(c._replace(size=factor * c.size) for c in finding.changes)
    return replace(finding, changes=changes)


def with_number(finding, name, value):
    return replace(finding, numbers=finding.numbers | {name: value})


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("importance", lambda f: replace(f, features=("noise",), text="noise")),
        ("curve", lambda f: scaled(f, -1)),
        ("curve", lambda f: scaled(f, 2)),
        ("curve", lambda f: replace(f, text=f.text.replace("All else equal", "So"))),
        (
            "curve",
            lambda f: replace(
                f, changes=(), bounds=None, text="", numbers={"at_most": 0}
            ),
        ),
        ("shown", lambda f: with_number(f, "r2", f.numbers["r2"] - 0.1)),
        ("shown", lambda f: replace(f, kind="additive")),
        ("shown", lambda f: replace(f, kind="joint_share", numbers={"joint_share": 0})),
        ("pair", lambda f: with_number(f, "gain", f.numbers["gain"] / 2)),
        ("region", lambda f: replace(f, changes=f.changes[:1] * 2)),
        ("region", lambda f: with_number(f, "gain", 1.01)),
    ],
)
def test_the_checker_finds_a_spoilt_finding_false(checker, kind, spoil):
    finding = next(f for f in checker.report.findings if f.kind == kind)
    assert not checker.faults(finding)
    assert checker.faults(spoil(finding))


@pytest.mark.parametrize(
    ("kind", "words"),
    [("importance", "the leading feature gaps"), ("pair", "the pair")],
)
def test_the_checker_notices_what_is_not_said(checker, kind, words, monkeypatch):
    assert not checker.misses()
    kept = [finding for finding in checker.report.findings if finding.kind != kind]
    monkeypatch.setattr(checker.report, "_findings", kept)
    assert words in " ".join(checker.misses())

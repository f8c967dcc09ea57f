"""Count the false findings in reports on models whose truth is known.

    pip install ".[fast]" pandas
    python benchmarks/findings.py [number of reports [first seed]]

The generator and the checker are in tests/proof, so run it in a checkout. It prints
each false finding and each miss, then the counts by kind. It draws no page.
"""

import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.proof.run import judge

MAX_FALSE = 1 / 500
MIN_FOUND = 0.95


def main(n_reports: int = 400, first_seed: int = 20_000) -> None:
    checked, false, planted, found = (Counter[str]() for _ in range(4))
    for seed in range(first_seed, first_seed + n_reports):
        verdict = judge(seed)
        checked.update(verdict.kinds)
        false.update(kind for kind, _ in verdict.false)
        planted.update(verdict.planted.keys())
        found.update(verdict.planted)
        problems = [f"false: {text}" for _, text in verdict.false]
        problems += [f"missed: {k}" for k, said in verdict.planted.items() if not said]
        if problems:
            print(f"Seed {seed}: {verdict.case}", *problems, sep="\n  ", flush=True)
    for kind, count in checked.most_common():
        print(f"{kind:20} {false[kind]:4} false of {count:5}")
    for kind, count in planted.items():
        print(f"planted {kind:12} {found[kind]:4} found of {count:5}")
    print(
        f"{n_reports} reports: {false.total()} of {checked.total()} findings are false "
        f"({time.process_time():.0f} s)."
    )
    is_silent = any(found[kind] < MIN_FOUND * planted[kind] for kind in planted)
    if is_silent or false.total() > MAX_FALSE * checked.total():
        sys.exit("The target was missed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

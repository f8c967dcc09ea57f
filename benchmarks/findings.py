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

MAX_FALSE = 0.01


def main(n_reports: int = 300, first_seed: int = 2000) -> None:
    checked, false = Counter[str](), Counter[str]()
    n_missed = n_pairs = 0
    for seed in range(first_seed, first_seed + n_reports):
        verdict = judge(seed)
        checked.update(verdict.kinds)
        false.update(kind for kind, _ in verdict.false)
        n_missed, n_pairs = n_missed + len(verdict.missed), n_pairs + verdict.has_pair
        problems = [f"false: {text}" for _, text in verdict.false]
        problems += [f"missed: {text}" for text in verdict.missed]
        if problems:
            print(f"Seed {seed}: {verdict.case}", *problems, sep="\n  ", flush=True)
    for kind, count in checked.most_common():
        print(f"{kind:20} {false[kind]:4} false of {count:5}")
    print(
        f"{n_reports} reports, {n_pairs} with a strong planted pair: {false.total()} "
        f"of {checked.total()} findings are false, and {n_missed} planted are missed "
        f"({time.process_time():.0f} s)."
    )
    if n_missed or false.total() > MAX_FALSE * checked.total():
        sys.exit("The target was missed.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Measure sklearn_ale beside its peers, and check that the answers agree.

    pip install ".[benchmark]"
    python benchmarks/run.py --adult adult.csv.gz  # all but the slow cases
    python benchmarks/run.py ridge forest          # some cases

All work is on one thread, unless a case says otherwise. Exits with an error if answers
disagree, and ends with the targets that it missed.
"""

import argparse
import os
import platform
from functools import partial
from importlib.metadata import version

PACKAGES = "scikit-learn numpy numba pandas PyALE effector woodelf-explainer"


def main() -> None:
    # The libraries read these when they are imported.
    os.environ.update(
        OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1"
    )
    import cases
    import tree_cases
    from work import MISSED

    from sklearn_ale import __version__

    usual = {case.__name__: case for case in tree_cases.CASES + cases.CASES}
    known = usual | {case.__name__: case for case in cases.SLOW_CASES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(known)}")
    parser.add_argument("--adult", help="the Adult census data, as CSV")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown cases: {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"sklearn-ale {__version__}", end=", ")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES.split()))
    tree_cases.start_walk()
    missed = []
    for name in arguments.names or usual:
        case = known[name]
        print(f"\n{name}: {case.__doc__}", flush=True)
        if case is tree_cases.interactions:
            case = partial(case, arguments.adult)
        case()
        missed += [f"{name}, {line}" for line in MISSED]
        MISSED.clear()
    print("\nMissed:", *missed or ["nothing"], sep="\n  ")


if __name__ == "__main__":
    main()

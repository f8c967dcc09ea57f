"""Measure sklearn_ale beside its peers, and check that the answers agree.

    pip install ".[benchmark]"
    python benchmarks/run.py            # everything
    python benchmarks/run.py ridge pair # some cases

Each time is the best of a few runs. Exits with an error if answers disagree.
"""

import argparse
import os
import platform
from importlib.metadata import version

import cases

PACKAGES = ("sklearn-ale", "scikit-learn", "numpy", "pandas", "PyALE", "effector")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(cases.CASES)}")
    names = parser.parse_args().names or list(cases.CASES)
    if unknown := set(names) - set(cases.CASES):
        parser.error(f"unknown cases: {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    for name in names:
        print(f"\n{name}: {cases.CASES[name].__doc__}", flush=True)
        cases.CASES[name]()


if __name__ == "__main__":
    main()

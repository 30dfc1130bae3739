"""Measure every figure of docs/benchmarks.md and draw its plot.

    python benchmarks/headline.py REFERENCE [--work FOLDER]

It takes about 90 minutes. A second run with the same --work folder goes on where the first stopped.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def run(script, *arguments):
    print(f"\n{script}", *arguments, flush=True)
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    subprocess.run(command, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build"))
    args = parser.parse_args()
    reference, work = args.reference, args.work
    run("suite.py", reference, "--work", work / "suite")
    run("suite.py", reference, "--work", work / "suite", "--seeds=0", "--budgets=60")
    compact = "--seeds=0", "--budgets=2500", "--", "--method=compact"
    run("suite.py", reference, "--work", work / "compact", *compact)
    run("paper_routes.py", reference, "refine", "--work", work / "paper_routes")
    run("other_tables.py", reference, "--work", work / "other")
    run("iwls.py", reference, "--work", work / "iwls")
    run("scale.py", reference, "--work", work / "scale")
    run("matrices.py")
    run("plot.py", reference, work)


if __name__ == "__main__":
    main()

"""Measure every figure of docs/benchmarks.md and draw its plot.

    python benchmarks/headline.py DATA [--work FOLDER]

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
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build"))
    args = parser.parse_args()
    data, work = args.data, args.work
    run("suite.py", data, "--work", work / "suite")
    run("suite.py", data, "--work", work / "suite", "--seeds=0", "--budgets=60")
    run("suite.py", data, "--work", work / "suite_luts", "--unit=luts", "--budgets=64")
    run("luts.py", data, "--work", work / "luts")
    compact = "--seeds=0", "--budgets=2500", "--", "--method=compact"
    run("suite.py", data, "--work", work / "compact", *compact)
    run("paper_routes.py", data, "refine", "--work", work / "paper_routes")
    run("other_tables.py", data, "--work", work / "other")
    run("iwls.py", data, "--work", work / "iwls")
    run("scale.py", data, "--work", work / "scale")
    run("matrices.py")
    run("plot.py", work)


if __name__ == "__main__":
    main()

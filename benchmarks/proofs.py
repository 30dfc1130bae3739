"""Time examples, explanations and proofs, each as a whole command with its start-up.

    python benchmarks/proofs.py TABLES [--work FOLDER] [--only NAME ...]

TABLES holds ctg.csv. Builds that are in the work folder already are reused.
"""

import argparse
import json
import statistics
from pathlib import Path

from measuring import timed

import hdlgen

# Refuting is the easy case, so these are built with directions that there is then a proof of.
SMALL = {
    "ctg": [
        "pct_abnormal_short_term_variability:down:normal",
        "accelerations_per_s:up:normal",
        "prolonged_decelerations_per_s:up:pathologic",
    ],
}
LARGE = {
    "arithmetic": ["--method", "arithmetic", "--quant", "16,10", "--hidden", "16,10"],
}
ROWS = 3


def show(work, runs):
    answers, cpu, wall, _ = zip(*runs, strict=True)
    statuses = ", ".join(answer["status"] for answer in answers)
    print(
        f"  {work:22} CPU median {statistics.median(cpu):4.1f} s, worst "
        f"{max(cpu):4.1f} s   wall worst {max(wall):4.1f} s   {statuses}",
        flush=True,
    )


def built(table, folder, flags):
    if not (folder / "summary.json").exists():
        timed("build", table, "-o", folder, "--target", "aiger", *flags)
    summary = json.loads((folder / "summary.json").read_text())
    print(f"{folder.name}: {summary['ands']:,} ANDs", flush=True)
    return hdlgen.load(folder)


def rule_of(explanation):
    """A sufficient reason is a rule that holds, and only just, so it is a hard one to prove."""
    parts = []
    for name, allowed in explanation["reason"].items():
        bounds = [(">=", allowed.get("low")), ("<=", allowed.get("high"))]
        tests = [f'"{name}" {sign} {end}' for sign, end in bounds if end is not None]
        if names := allowed.get("categories"):
            tests = [f'"{name}" in ({", ".join(map(json.dumps, names))})']
        parts += tests or [f'"{name}" is {"not " * (not allowed["missing"])}missing']
    return f"{' and '.join(parts)} => {explanation['prediction']}"


def small(table, folder, directions):
    flags = ["--method", "rules", "--max-gates", 1000, *(f"--monotone={d}" for d in directions)]
    circuit = built(table, folder, flags)
    classes, csv = circuit.output.names, folder / "examples.csv"
    runs = [timed("examples", folder, "--class", name, "-n", 1000, "-o", csv) for name in classes]
    show("1,000 examples", runs)
    explained = [timed("explain", folder, table, "--row", row) for row in range(ROWS)]
    show("an explanation", explained)
    show("a rule", [timed("verify", folder, "--rule", rule_of(run.answer)) for run in explained])
    show("monotonicity", [timed("verify", folder, "--monotone", d) for d in directions])


def large(table, folder, flags):
    # Proving ABC's optimisation at this size takes minutes, and is not what is timed.
    names = built(table, folder, [*flags, "--proof-seconds", 1]).output.names
    runs = [timed("examples", folder, "--class", name, "-n", 1) for name in names]
    show("an input for a class", runs)
    print(f"  all classes: {sum(run.cpu for run in runs):.1f} CPU s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/proofs"))
    parser.add_argument("--only", nargs="+", choices=[*SMALL, *LARGE], default=[*SMALL, *LARGE])
    args = parser.parse_args()
    for name in args.only:
        if name in SMALL:
            small(args.tables / f"{name}.csv", args.work / name, SMALL[name])
        else:
            large(args.tables / "ctg.csv", args.work / f"ctg-{name}", LARGE[name])


if __name__ == "__main__":
    main()

"""Score `hdlgen build` on the benchmark suite with the independent referee.

    python benchmarks/suite.py DATA --budgets 250,1000,5000 --seeds 0,1,2 [-- BUILD FLAGS]

DATA is the folder that docs/datasets.md describes. Each result is appended to a CSV as it arrives,
and a second run with the same --work folder skips what is there.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import referee
from measuring import timed
from split import split

TABLES = "support2,ctg,thyroid_ann,breast_cancer,pima,heart_cleveland,phoneme,pendigits"
HDLGEN = [sys.executable, "-m", "hdlgen"]


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def built(table, folder, flags):
    """A build's summary, and its time and peak memory."""
    run = timed("build", table, "-o", folder, *flags)
    costs = {"wall_s": run.wall, "cpu_s": run.cpu, "peak_gb": run.peak_gb}
    return run.answer, {name: round(cost, 2) for name, cost in costs.items()}


def score(train, test, folder, flags):
    """Build from the training file alone; then the referee simulates the AIG on the test file."""
    summary, costs = built(train, folder, ["--holdout", 0, "--target", "aiger", *flags])
    if summary["method"] in ("arithmetic", "forest", "logicnet"):
        output_of(*HDLGEN, "encode", folder, test, "-o", folder / "codes.csv")
        test = folder / "codes.csv"
    verdict = referee.score(folder / "circuit.aig", test)
    verdict |= {"luts": summary["luts"]} if "luts" in summary else {}
    chosen = [row["kind"] for row in summary.get("tried", []) if row["chosen"]]
    return verdict | {"kind": chosen[0] if chosen else summary["method"]} | costs


def recorded(path, jobs):
    """Run each (keys, function) whose keys are not in the CSV yet, and return the whole table."""
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for keys, run in jobs:
        if not any(keys.items() <= row.items() for row in rows):
            rows.append(keys | run())
            print(*rows[-1].values(), flush=True)
            pd.DataFrame(rows).to_csv(path, index=False)
    return pd.DataFrame(rows)


def suite_jobs(args, flags):
    for seed in map(int, args.seeds.split(",")):
        folder = args.work / f"seed{seed}"
        splits = {
            table: split(args.data / f"tables/{table}.csv", folder, seed)
            for table in args.tables.split(",")
        }
        for budget in map(int, args.budgets.split(",")):
            for table, files in splits.items():
                own = [*flags, f"--max-{args.unit}", budget] if budget else flags
                run = partial(score, *files, folder / f"{table}-{budget}", own)
                yield {"seed": seed, "budget": budget, "table": table}, run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--budgets", default="250,1000,5000", help="0 is no budget")
    parser.add_argument("--unit", choices=("gates", "luts"), default="gates")
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--tables", default=TABLES)
    parser.add_argument("--work", type=Path, default=Path("build/suite"))
    own = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:own])
    args.work.mkdir(parents=True, exist_ok=True)
    results = recorded(args.work / "results.csv", suite_jobs(args, sys.argv[own + 1 :]))
    print(results.pivot_table("balanced_accuracy", "table", "budget").round(1))
    means = results.groupby("budget").mean(numeric_only=True)
    print(means.filter(["balanced_accuracy", "ands", "luts", "cpu_s"]).round(2))


if __name__ == "__main__":
    main()

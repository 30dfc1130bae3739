"""Measure the paper's routes and the compact network through the command line.

    python benchmarks/paper_routes.py DATA routes|refine|mnist

`routes` builds and simulates every route on two raw tables. `refine` sets `forest --refine` beside
the plain routes on the suite. `mnist` gives `compact` 10,000 ANDs for one-bit pixels.
DATA and --work are as in suite.py.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from measuring import timed
from split import split
from suite import HDLGEN, TABLES, output_of, recorded

ROUTES = {
    "arithmetic 7,3": "--method arithmetic --quant 7,3",
    "logicnet": "--method logicnet",
    "refined": "--method forest --refine",
    "word-wise": "--method forest",
    "bitwise": "--method forest --bitwise",
    "arithmetic 16,10": "--method arithmetic --quant 16,10",
}


def built(folder, *arguments):
    """The build's own figures, whose accuracies come from simulating its AIG."""
    summary, cpu, wall, _ = timed("build", *arguments, "-o", folder)
    return {
        "float": round(100 * summary["float"]["balanced_accuracy"], 2),
        "balanced": round(100 * summary["circuit"]["balanced_accuracy"], 2),
        "float_plain": round(100 * summary["float"]["accuracy"], 2),
        "plain": round(100 * summary["circuit"]["accuracy"], 2),
        "ands": summary["ands"],
        "levels": summary["levels"],
        "wall_s": round(wall),
        "cpu_s": round(cpu),
    }


def simulated(folder, table, flags):
    figures = built(folder, table, *flags.split())
    verdict = json.loads(output_of(*HDLGEN, "sim", folder, table, "--json"))
    return figures | {key: verdict[key] for key in ("vectors", "mismatches")}


def routes(data, work):
    for route, flags in ROUTES.items():
        for table in ("support2", "ctg"):
            path = data / f"tables/{table}.csv"
            yield {"route": route, "table": table}, partial(simulated, work / "out", path, flags)


def refine(data, work):
    splits = {
        table: split(data / f"tables/{table}.csv", work / "seed0", 0) for table in TABLES.split(",")
    }
    for route in ("refined", "arithmetic 16,10", "word-wise"):
        for table, (train, test) in splits.items():
            files = train, "--test", test
            flags = f"{ROUTES[route]} --target aiger".split()
            yield {"route": route, "table": table}, partial(built, work / "out", *files, *flags)


def mnist(data, work):
    arrays = np.load(data / "images/mnist.npz")
    bits = {name: (arrays[name] > 75).astype(np.uint8) for name in ("x_train", "x_test")}
    np.savez_compressed(work / "bits.npz", **{**arrays, **bits})
    flags = "--method", "compact", "--max-gates", 10_000, "--target", "aiger"
    keys = {"route": "compact", "table": "mnist"}
    yield keys, partial(built, work / "out", work / "bits.npz", *flags)


def main():
    parts = {part.__name__: part for part in (routes, refine, mnist)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--work", type=Path, default=Path("build/paper_routes"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    results = recorded(args.work / f"{args.part}.csv", parts[args.part](args.data, args.work))
    print(results.to_string(index=False))
    print(results.groupby("route")[["float", "balanced", "ands"]].mean().round(1))


if __name__ == "__main__":
    main()

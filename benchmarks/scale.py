"""Time and memory of `auto` as tables grow, and MNIST as one-bit pixels.

python benchmarks/scale.py DATA [--jobs support2,support2_x10,million,mnist,cores]
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import Table, csv
from suite import built, recorded, score


def support2(args, copies):
    """For time and memory only: a row's jittered copies fall on both sides of the holdout."""
    table = pd.concat([pd.read_csv(args.data / "tables/support2.csv")] * copies)
    fractional = [name for name in table.select_dtypes(float) if (table[name] % 1 > 0).any()]
    if copies > 1:
        table[fractional] *= np.random.default_rng(0).normal(1, 0.01, (len(table), len(fractional)))
    return timed(args, f"support2_x{copies}", table)


def million(args):
    rng, rows = np.random.default_rng(0), 1_000_000
    table = pd.DataFrame(rng.normal(100, 20, (rows, 40)).round(3)).add_prefix("test_")
    risk = (table.iloc[:, :8] - 100) @ np.linspace(1, 0.2, 8) + 30 * (table.test_9 > 120)
    table = table.mask(rng.random(table.shape) < 0.02)
    for index in range(10):
        table[f"grade_{index}"] = pd.Categorical.from_codes(
            rng.integers(0, 3, rows), ["low", "mid", "high"]
        )
    risk += 20 * (table.grade_0 == "high") + rng.normal(0, 15, rows)
    return timed(args, "million", table.assign(outcome=np.where(risk > 30, "ill", "well")))


def timed(args, name, table):
    csv.write_csv(Table.from_pandas(table, preserve_index=False), args.work / f"{name}.csv")
    summary, costs = built(args.work / f"{name}.csv", args.work / name, ["--max-gates", 1000])
    accuracy = round(100 * summary["circuit"]["balanced_accuracy"], 2)
    return {"ands": summary["ands"], "balanced_accuracy": accuracy} | costs


def cores(args):
    """The wall time of `support2` on two cores, over that on one. It needs Linux and idle cores."""
    allowed, seconds, models = sorted(os.sched_getaffinity(0)), [], set()
    for count in (1, 2):
        os.sched_setaffinity(0, allowed[:count])
        folder = args.work / f"cores_{count}"
        costs = built(args.data / "tables/support2.csv", folder, ["--max-gates", 1000])[1]
        seconds.append(costs["wall_s"])
        models.add((folder / "model.json").read_bytes())
    os.sched_setaffinity(0, allowed)
    ratio = round(seconds[1] / seconds[0], 3)
    return costs | {"one_core_wall_s": seconds[0], "ratio": ratio, "same_model": len(models) == 1}


def mnist(args):
    arrays = np.load(args.data / "images/mnist.npz")
    files = [args.work / f"mnist.{part}.csv" for part in ("train", "test")]
    for part, file in zip(("train", "test"), files, strict=True):
        pixels = pd.DataFrame(arrays[f"x_{part}"].reshape(-1, 784) > 75, dtype=np.uint8)
        pixels.add_prefix("p").assign(label=arrays[f"y_{part}"]).to_csv(file, index=False)
    return score(*files, args.work / "mnist", ["--max-gates", 10_000])


JOBS = {
    "support2": partial(support2, copies=1),
    "support2_x10": partial(support2, copies=10),
    "million": million,
    "mnist": mnist,
    "cores": cores,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--work", type=Path, default=Path("build/scale"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    jobs = [({"job": name}, partial(JOBS[name], args)) for name in args.jobs.split(",")]
    print(recorded(args.work / "results.csv", jobs).to_string())


if __name__ == "__main__":
    main()

"""Measure `--method score`: its AUC, its calibration, its time, and how often a floor holds.

    python benchmarks/scores.py DATA [--parts auc,time,floors] [--cohorts 200]

DATA is the folder that docs/datasets.md describes. The referee simulates each AIG's `score`.
"""

import argparse
import contextlib
import io
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import referee
from measuring import timed
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from split import split

import hdlgen
from hdlgen.cli import main as hdlgen_main
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search

TABLES = ("support2", "pima", "heart_cleveland", "breast_cancer", "phoneme")
FLOOR, CONFIDENCE, NEW_ROWS = 0.95, 0.9, 30_000


def simulated_totals(aiger, test):
    """The referee reads the port `label`, so the port `score` is given that name."""
    circuit = referee.read_aiger(aiger)
    for position, names in circuit.symbols.items():
        if position.startswith("o"):
            names[:] = [n.replace("score", "label") for n in names if n.startswith("score")]
    return referee.run_table(circuit, test)


def measure_auc(data, work):
    results = []
    for table in TABLES:
        for seed in (0, 1):
            train, test = split(data / f"tables/{table}.csv", work / f"seed{seed}", seed)
            for conditions in (5, 10):
                folder = work / f"seed{seed}/{table}-{conditions}"
                flags = f"--method score --max-conditions {conditions} --holdout 0 --target aiger"
                with contextlib.redirect_stdout(io.StringIO()):
                    assert not hdlgen_main(["build", str(train), "-o", str(folder), *flags.split()])
                totals, labels = simulated_totals(folder / "circuit.aig", test)
                scores = hdlgen.evaluate(folder, pd.read_csv(test))
                auc = 100 * roc_auc_score(np.array(labels) == int(scores.positive), totals)
                results.append((table, seed, conditions, auc, scores.calibration["slope"]))
                print(*results[-1], flush=True)
    frame = pd.DataFrame(results, columns=["table", "seed", "conditions", "auc", "slope"])
    for key in ("auc", "slope"):
        print(frame.pivot_table(key, "conditions", "table", margins=True, sort=False).round(2))


def measure_time(data, work):
    flags = ["--method", "score", "--max-conditions", 10, "-o", work / "support2"]
    run = timed("build", data / "tables/support2.csv", *flags)
    slope = run.answer["circuit"]["calibration"]["slope"]
    print(f"support2, 10 conditions: {run.cpu:.1f} CPU seconds, calibration slope {slope:.2f}")


def cohort(rows, rng, weights, intercept):
    """Five measurements that matter by these weights, and one that doesn't; and the risks."""
    hidden = rng.normal(size=(rows, 6))
    frame = pd.DataFrame(
        {
            "age": (62 + 15 * hidden[:, 0]).clip(18, 100).round(),
            "urea": np.exp(2 + 0.5 * hidden[:, 1]).round(1),
            "systolic": (125 - 22 * hidden[:, 2]).clip(40).round(),
            "pulse": (88 + 18 * hidden[:, 3]).clip(30).round(),
            "confused": (hidden[:, 4] > 1).astype(int),
            "height": (170 + 9 * hidden[:, 5]).round(),
        }
    )
    return frame, expit(hidden[:, :5] @ weights + intercept)


def intervals_cover(table, totals, risks):
    """For each total that many new rows have, whether its interval holds their true risk."""
    truths = pd.Series(risks).groupby(totals).agg(["mean", "size"]).query("size >= 100")["mean"]
    places = np.searchsorted(table.totals, truths.index)
    return truths.between(np.take(table.lows, places), np.take(table.highs, places)).tolist()


def measure_floors(count, method):
    """Each cohort has its own size, effects and prevalence. The integer model gives the answers."""
    results, covered = [], []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        truth = rng.uniform(0.3, 1.2, 5), rng.uniform(-2.2, -1.2)
        rows, risks = cohort(int(rng.integers(500, 2000)), rng, *truth)
        data = dataset_from_arrays(rows, np.where(rng.random(len(rows)) < risks, "died", "lived"))
        floors = {"min_recall": {"died": FLOOR}, "confidence": CONFIDENCE}
        found = search(Inputs(data), BuildOptions(method=method, seed=seed, **floors))
        circuit = found.calibrated(found.constrain(found.learned.circuit))
        rows, risks = cohort(NEW_ROWS, rng, *truth)
        codes = circuit.encoding.encode(rows)
        called = circuit.evaluate(codes) == circuit.output.index("died")
        results.append((risks @ called / risks.sum(), (1 - risks) @ ~called / (1 - risks).sum()))
        if method == "score":
            covered += intervals_cover(circuit.calibration, circuit.evaluate(codes, "score"), risks)
        print(seed, *np.round(results[-1], 3), file=sys.stderr, flush=True)
    recalls, specificities = np.array(results).T
    print(
        f"{method}: a floor of {FLOOR} at confidence {CONFIDENCE} held in "
        f"{(recalls >= FLOOR).sum()} of {count} cohorts, and {(specificities == 0).sum()} were "
        f"constant; mean recall {recalls.mean():.3f}, mean specificity {specificities.mean():.3f}"
    )
    if covered:
        print(f"the risk tables' intervals held the true risk at {np.mean(covered):.1%} of totals")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default="auc,time,floors")
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--method", default="score", help="for the floors")
    parser.add_argument("--work", type=Path, default=Path("build/scores"))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    parts = {
        "auc": lambda: measure_auc(args.data, args.work),
        "time": lambda: measure_time(args.data, args.work),
        "floors": lambda: measure_floors(args.cohorts, args.method),
    }
    for part in args.parts.split(","):
        parts[part]()


if __name__ == "__main__":
    main()

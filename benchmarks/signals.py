"""Score signal circuits with the independent referees, and time their builds.

    python benchmarks/signals.py DATA --budgets 1000,2000,6000 --parts windows,events,scale

DATA is the folder that docs/datasets.md describes. Each result is appended to a CSV as it arrives,
and a second run with the same --work folder skips what is there.
"""

import argparse
from functools import partial
from pathlib import Path

import event_referee
import numpy as np
import signal_referee
from suite import built, recorded

SIGNALS = "hapt,myo_emg,bonn_eeg,qpcr,mitbih"
ECG_FLAGS = [
    *("--label", "label", "--window", 128, "--events", "beat", "--pretrigger", 104),
    *("--group", "subject", "--ignore-class", "F", "--ignore-class", "Q", "--max-gates", 3000),
]
SCALED, SCALED_BUDGET, TIMES = "hapt", 2000, 10


def windows(archive, budget, folder):
    """The build learns from `x_train`; the referee plays `x_test` through the AIG."""
    summary, costs = built(archive, folder, ["--signal", "--max-gates", budget])
    verdict = signal_referee.score(folder / "circuit.aig", archive)
    return verdict | {"features": len(summary["features"])} | costs


def events(recordings, folder):
    summary, costs = built(recordings / "mitbih_train.csv.gz", folder, ECG_FLAGS)
    test = recordings / "mitbih_test.csv.gz"
    verdict = event_referee.score(folder / "circuit.aig", test, ["N", "S", "V"])
    return verdict | {"features": len(summary["features"])} | costs


def enlarged(archive, work):
    """The same build from copies of the training windows, each with a little noise of its own."""
    arrays, rng = dict(np.load(archive)), np.random.default_rng(0)
    for name in ("x_train", "y_train", "groups_train"):
        arrays[name] = np.concatenate([arrays[name]] * TIMES)
    clean = arrays["x_train"]
    noisy = clean + rng.integers(-2, 3, clean.shape, np.int16)
    arrays["x_train"] = noisy.clip(0, clean.max()).astype(clean.dtype)
    np.savez(work / "enlarged.npz", **arrays)
    return windows(work / "enlarged.npz", SCALED_BUDGET, work / "enlarged")


def jobs(args):
    parts, work = args.parts.split(","), args.work
    for budget in map(int, args.budgets.split(",")) if "windows" in parts else ():
        for name in args.signals.split(","):
            archive, folder = args.data / f"signals/{name}.npz", work / f"{name}-{budget}"
            keys = {"part": "windows", "signal": name, "budget": budget}
            yield keys, partial(windows, archive, budget, folder)
    if "events" in parts:
        keys = {"part": "events", "signal": "ecg", "budget": ECG_FLAGS[-1]}
        yield keys, partial(events, args.data / "recordings", work / "ecg")
    if "scale" in parts:
        keys = {"part": "scale", "signal": SCALED, "budget": SCALED_BUDGET}
        yield keys, partial(enlarged, args.data / f"signals/{SCALED}.npz", work)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--budgets", default="1000,2000,6000")
    parser.add_argument("--signals", default=SIGNALS)
    parser.add_argument("--parts", default="windows,events,scale")
    parser.add_argument("--work", type=Path, default=Path("build/signals"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    results = recorded(args.work / "results.csv", jobs(args))
    print(results.to_string(index=False))
    by_budget = results[results.part == "windows"].groupby("budget")
    print(by_budget[["balanced_accuracy", "gates", "cpu_s"]].mean().round(1))


if __name__ == "__main__":
    main()

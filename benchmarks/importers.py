"""Measure the conversion of trained models on a folder of NAME.train.csv and NAME.test.csv files.

    python benchmarks/importers.py FOLDER agreement|speed|distil [--tables A,B]

The label is the last column. Models are trained, and circuits calibrated, on the training file.
Every figure for a circuit comes from simulating its AIG on the test file.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hdlgen
from hdlgen.synth.netlist import netlist_of
from hdlgen.synth.ports import AigRunner


def read(folder, name, part):
    table = pd.read_csv(folder / f"{name}.{part}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1].to_numpy()


def simulated(circuit, aig, rows):
    return circuit.output.decode(AigRunner(circuit, aig).on_rows(rows))


def scikit_forest(rows, labels):
    model = RandomForestClassifier(20, max_depth=6, random_state=0).fit(rows, labels)
    return model, model.predict


def xgboost_trees(rows, labels):
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=20, max_depth=4, n_jobs=1).fit(rows, labels)
    return model, model.predict


def lightgbm_trees(rows, labels):
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=20, num_leaves=15, n_jobs=1, verbose=-1).fit(rows, labels)
    return model, model.predict


def torch_network(rows, labels):
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.BatchNorm1d(rows.shape[1]), nn.Linear(rows.shape[1], 8), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Dropout(0.1), nn.Linear(8, labels.max() + 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    inputs = torch.tensor(rows.to_numpy(np.float32))
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), torch.tensor(labels)).backward()
        optimiser.step()
    model.eval()
    return model, lambda rows: model(torch.tensor(rows.to_numpy(np.float32))).argmax(1).numpy()


def onnx_network(rows, labels):
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    network = MLPClassifier((8,), learning_rate_init=0.01, max_iter=30, random_state=0)
    inputs = rows.to_numpy(np.float32)
    model = to_onnx(make_pipeline(StandardScaler(), network).fit(inputs, labels), inputs[:1])
    session = InferenceSession(model.SerializeToString())
    return model, lambda rows: session.run(None, {"X": rows.to_numpy(np.float32)})[0]


def agreement(folder, name):
    """The share of test rows on which each library's model and its unoptimised AIG agree."""
    (rows, labels), (test, _) = read(folder, name, "train"), read(folder, name, "test")
    figures = {}
    for train in scikit_forest, xgboost_trees, lightgbm_trees, torch_network, onnx_network:
        model, predict = train(rows, labels)
        circuit = hdlgen.convert(model, rows)
        answers = simulated(circuit, netlist_of(circuit).plain, test)
        figures[train.__name__] = 100 * np.mean(answers == predict(test))
    return figures


def speed(folder, name):
    """`hdlgen build` on 100 XGBoost trees of depth 6, from the saved file to a checked AIG."""
    from xgboost import XGBClassifier

    rows, labels = read(folder, name, "train")
    rounds = 100 if labels.max() == 1 else 100 // (labels.max() + 1)
    with TemporaryDirectory() as scratch:
        saved = Path(scratch) / "model.ubj"
        XGBClassifier(n_estimators=rounds, max_depth=6, n_jobs=1).fit(rows, labels).save_model(
            saved
        )
        command = [sys.executable, "-m", "hdlgen", "build", folder / f"{name}.train.csv", "--json"]
        command += ["--model", saved, "--test", folder / f"{name}.test.csv", "-o", f"{scratch}/out"]
        started = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            summary = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
    return {
        "wall s": time.monotonic() - started,
        "CPU s": usage.ru_utime + usage.ru_stime,
        "peak GB": usage.ru_maxrss / 1e6,
        "ANDs": summary["ands"],
        "proved": summary["checks"]["equivalence"] == "proved",
        "agreement": 100 * summary["agreement"],
    }


def distil(folder, name):
    """Balanced accuracy of a 500-tree forest, and of its circuit of at most 1,000 ANDs."""
    (rows, labels), (test, truth) = read(folder, name, "train"), read(folder, name, "test")
    forest = RandomForestClassifier(500, random_state=0).fit(rows, labels)
    circuit = hdlgen.convert(forest, rows, max_gates=1000)
    aig = netlist_of(circuit).aig
    answers = simulated(circuit, aig, test)
    return {
        "forest": 100 * balanced_accuracy_score(truth, forest.predict(test)),
        "circuit": 100 * balanced_accuracy_score(truth, answers),
        "agreement": 100 * np.mean(answers == forest.predict(test)),
        "ANDs": aig.ands,
    }


def main():
    parts = {part.__name__: part for part in (agreement, speed, distil)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tables", type=lambda text: text.split(","), help="default: all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    found = sorted(path.name.split(".")[0] for path in args.folder.glob("*.train.csv"))
    started, results = time.monotonic(), {}
    for name in args.tables or found:
        results[name] = parts[args.part](args.folder, name)
        print(name, results[name], file=sys.stderr, flush=True)
    table = pd.DataFrame(results).T.astype(float)
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
    print(f"{time.monotonic() - started:.0f} wall seconds, {sum(os.times()[:4]):.0f} CPU seconds")


if __name__ == "__main__":
    main()

"""The paper's experiments, with gates: accuracy, clause length and ANDs against the budget.

    python benchmarks/tsetlin_budgets.py DATA [mnist conv cifar2 trec6 energy hex grid cluster]

DATA holds images/mnist.npz, images/cifar10_subset_jpeg.npz, text/trec6_train.csv,
text/trec6_test.csv and tables/energy_heating.csv. Each cell is the test score of the simulated
AIG, then (mean literals; ANDs). A circuit estimated at over --most-ands is not synthesised: its
count is the estimate, marked ~, and its score is the IR's.
"""

import argparse
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.flow.inputs import Inputs, split_off
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.learn.tsetlin.clustering import cluster_rows, purity
from hdlgen.learn.tsetlin.settings import ClusterSettings
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner

sys.path.append(str(Path(__file__).parents[1]))
from examples.hex import positions

BUDGETS = (1, 2, 4, 8, 16, 32, 64, None)
VEHICLES = (0, 1, 8, 9)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def images(path, relabel=lambda y: y):
    file = np.load(path)
    parts = ((file[f"x_{part}"], file[f"y_{part}"].ravel()) for part in ("train", "test"))
    return [dataset_from_arrays(x, relabel(y)) for x, y in parts]


def table(frame, task="classification"):
    return dataset_from_arrays(frame.iloc[:, :-1], frame.iloc[:, -1], task=task)


def mnist(data):
    return images(data / "images/mnist.npz")


def third_of_mnist(data):
    training, test = mnist(data)
    return training.take(np.arange(20_000)), test


def cifar2(data):
    return images(data / "images/cifar10_subset_jpeg.npz", lambda y: np.isin(y, VEHICLES))


def trec6(data):
    return [table(pd.read_csv(data / f"text/trec6_{part}.csv")) for part in ("train", "test")]


def energy(data):
    return split_off(table(pd.read_csv(data / "tables/energy_heating.csv"), "regression"), 0.2, 0)


def hex_games(_):
    return split_off(table(positions(20_000)), 0.2, 0)


EXPERIMENTS = {
    "mnist": (mnist, {"clauses": 200, "epochs": 20}),
    "conv": (third_of_mnist, {"clauses": 40, "epochs": 10, "patch": (10, 10)}),
    "cifar2": (cifar2, {"clauses": 40, "epochs": 20, "patch": (3, 3), "specificity": 10}),
    "trec6": (trec6, {"clauses": 200, "epochs": 55, "text": "text"}),
    "energy": (energy, {"clauses": 40}),
    "hex": (hex_games, {"clauses": 200, "epochs": 50}),
}


def cell(training, test, most_ands, **settings):
    options = BuildOptions(method="tsetlin", metric="accuracy")
    learned = search(Inputs(training), options.with_settings({"threads": 1, **settings})).learned
    circuit, estimate = learned.circuit, learned.circuit.estimate_ands()
    if estimate > most_ands:
        ands, answers = f"~{estimate:,}", circuit.predict(test.features)
    else:
        aig = Netlist(circuit).aig
        ands = f"{aig.ands:,}"
        answers = circuit.output.decode(AigRunner(circuit, aig).on_rows(test.features))
    if circuit.output.port == "value":
        score = f"{np.abs(answers - test.targets).mean():.2f}"
    else:
        score = f"{100 * np.mean(answers == test.output.decode(test.targets)):.1f}"
    return f"{score} ({learned.details['tsetlin']['mean_literals']:.1f}; {ands})"


def sweep(title, parts, budgets, most_ands, **settings):
    print(f"{title} {settings}")
    for budget in budgets:
        result = cell(*parts, most_ands, literal_budget=budget, **settings)
        print(f"  {budget}: {result}", flush=True)


def clustering(data):
    """Means over two seeds, on the first 2,000 zeros and ones among the training images."""
    file = np.load(data / "images/mnist.npz")
    kept = np.flatnonzero(file["y_train"] < 2)[:2000]
    rows = dataset_from_arrays(file["x_train"][kept], file["y_train"][kept])
    print("budget | CPU seconds | clusters | purity | purity of two | literals in a pattern")
    for budget in (1, 4, 16, 64, 1200, None):
        figures = []
        for seed in range(2):
            settings = ClusterSettings(literal_budget=budget, seed=seed)
            two = cluster_rows(rows.features, replace(settings, clusters=2), rows.image)
            start = cpu_seconds()
            free = cluster_rows(rows.features, settings, rows.image)
            purities = [100 * purity(each.assignments, rows.targets) for each in (free, two)]
            length = np.mean([len(cluster.supporting) for cluster in free.clusters])
            figures.append([cpu_seconds() - start, len(free.clusters), *purities, length])
        print(budget, *(f"{x:.1f}" for x in np.mean(figures, axis=0)), sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="*", default=[*EXPERIMENTS, "grid", "cluster"])
    parser.add_argument("--most-ands", type=int, default=100_000)
    args = parser.parse_args()
    for name in args.experiments:
        wall, cpu = time.perf_counter(), cpu_seconds()
        if name == "cluster":
            clustering(args.data)
        elif name == "grid":
            parts = third_of_mnist(args.data)
            for clauses in 20, 100, 500:
                sweep(name, parts, (1, 4, 16), 0, clauses=clauses, epochs=10)
        else:
            read, settings = EXPERIMENTS[name]
            sweep(name, read(args.data), BUDGETS, args.most_ands, **settings)
        wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
        print(f"{name}: {wall:.0f} wall and {cpu:.0f} CPU seconds\n", flush=True)


if __name__ == "__main__":
    main()

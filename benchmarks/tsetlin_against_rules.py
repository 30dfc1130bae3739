"""Where a pruned Tsetlin machine beats `rules` for the same ANDs, to guide `auto`.

    python benchmarks/tsetlin_against_rules.py DATA SUITE [NAME ...]

SUITE holds NAME.train.csv for each table. Only training rows are read: a quarter of them score the
simulated AIGs, in balanced accuracy.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from tsetlin_budgets import cpu_seconds

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset
from hdlgen.flow.inputs import Inputs, split_off
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.search.budget import fit_budget
from hdlgen.synth.ports import AigRunner

BUDGETS = {
    "ctg": (250, 1000),
    "pendigits": (1000,),
    "trec6": (2000,),
}
MOST_ROWS = 20_000


def read(name, args):
    settings = {"text": ("text",)} if name == "trec6" else {}
    files = {"trec6": args.data / "text/trec6_train.csv", "mnist": args.data / "images/mnist.npz"}
    file = files.get(name, args.suite / f"{name}.train.csv")
    data = read_dataset(file, TableOptions(**settings))[0]
    return *split_off(data.take(np.arange(min(len(data), MOST_ROWS))), 0.25, 0), settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("suite", type=Path)
    parser.add_argument("names", nargs="*", default=list(BUDGETS))
    parser.add_argument("--method", action="append", help="default: tsetlin and rules")
    args = parser.parse_args()
    for name in args.names:
        training, validation, settings = read(name, args)
        for budget in BUDGETS.get(name, (1000,)):
            for method in args.method or ("tsetlin", "rules"):
                start = cpu_seconds()
                options = BuildOptions(method=method, max_gates=budget).with_settings(settings)
                netlist = fit_budget(search(Inputs(training), options).learned, options.budget)
                answers = AigRunner(netlist.circuit, netlist.aig).on_rows(validation.features)
                print(
                    f"{name} within {budget}, {method}: "
                    f"{balanced_accuracy_score(validation.targets, answers):.1%} at "
                    f"{netlist.aig.ands} ANDs, {cpu_seconds() - start:.0f} CPU seconds",
                    flush=True,
                )


if __name__ == "__main__":
    main()

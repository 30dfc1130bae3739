"""Folded circuits on boards, and what the literal budget saves.

    python benchmarks/folding.py DATA [icebreaker] [ulx3s] [xgboost] [budgets]

DATA holds images/mnist.npz and tables/support2.csv. The machines' settings were chosen on the last
10,000 training images. Every score comes from simulating folded.v on all the test rows.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import timed

import hdlgen

MACHINE = "--method tsetlin --coalesced --patch 10,10 --literal-budget 16 --specificity 4"
BOARDS = {
    "icebreaker": "--clauses 700 --threshold 900 --epochs 16 --weight-bits 4",
    "ulx3s": "--clauses 2000 --threshold 2500 --epochs 12 --weight-bits 4 --cycles 25000",
}


def build_and_place(arguments, board, folder):
    built, cpu, *_ = timed("build", *arguments, "--target", "folded", "-o", folder)
    print(f"{board}: {built['circuit']['accuracy']:.2%}, built in {cpu:.0f} CPU seconds")
    print(f"  {built['agreement']:.2%} agreement with the trained model; {built['checks']}")
    placed, cpu, *_ = timed("fpga", folder, "--board", board, "--fold")
    keys = "cycles", "rows_per_second", "memory_bits", "block_rams", "logic_cells", "fmax_mhz"
    print(" ", {key: placed[key] for key in keys}, f"in {cpu:.0f} CPU seconds", flush=True)


def xgboost(data, folder):
    from xgboost import XGBClassifier

    table = pd.read_csv(path := data / "tables/support2.csv")
    rows, label = table.iloc[:, :-1], table.columns[-1]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    model = XGBClassifier(n_estimators=100, max_depth=6, n_jobs=1, enable_categorical=True)
    model.fit(rows, table[label] == "survived").save_model(saved := folder / "model.ubj")
    build_and_place([path, "--label", label, "--model", saved], "icebreaker", folder / "out")


def budgets(data, folder):
    mnist = np.load(data / "images/mnist.npz")
    for budget in 8, 16, 32, None:
        model = hdlgen.TsetlinClassifier(
            *(200, 250, 10, budget, 5), patch=(10, 10), coalesced=True, weight_bits=4
        )
        model.fit(mnist["x_train"][:20_000], mnist["y_train"][:20_000])
        size = hdlgen.export(model.circuit_, folder, "folded", cycles=10**6)
        accuracy = hdlgen.evaluate(folder, mnist["x_test"], mnist["y_test"]).accuracy
        print(
            f"budget {budget}: {accuracy:.2%}, {model.clause_lengths_.mean():.1f} literals, "
            f"{size['memory_bits']:,} bits, {size['cycles']:,} cycles",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*BOARDS, "xgboost", "budgets"])
    args = parser.parse_args()
    for part in args.parts:
        with TemporaryDirectory() as folder:
            if part in BOARDS:
                flags = f"{MACHINE} {BOARDS[part]}".split()
                build_and_place([args.data / "images/mnist.npz", *flags], part, folder)
            else:
                {"xgboost": xgboost, "budgets": budgets}[part](args.data, Path(folder))


if __name__ == "__main__":
    main()

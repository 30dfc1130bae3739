"""The C on an ATmega328P: its flash, RAM and speed, and its accuracy beside emlearn's forests.

    python benchmarks/microcontroller.py DIR ...
    python benchmarks/microcontroller.py --suite WORK/seed0

DIR is any build folder. WORK is the folder of `suite.py --budgets 250`, and that comparison needs
`pip install emlearn`. Both sides get the same codes, compiler and flags, and both are scored by
compiling their C.
"""

import argparse
from pathlib import Path

import avr
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score

import hdlgen
from hdlgen.cosim.compiled import run_c
from hdlgen.synth.c.program import c_files
from hdlgen.synth.playing import probe_samples
from hdlgen.synth.vectors import probe_codes

# Trees, and their depth.
FORESTS = ((1, 6), (3, 6), (10, 4), (10, 6), (10, 8), (20, 10))
# Gives emlearn's forest the interface of hdlgen's C, so that one harness measures both.
ADAPTER = {
    "circuit.h": """
#include <stdint.h>
#define CLASSIFIER_PORTS {ports}
#define CLASSIFIER_COLUMNS 1
typedef uint8_t classifier_code_t;
int classifier_predict(const uint8_t *codes);
#define classifier_encode(values, codes)
""",
    "circuit.c": """
#include "circuit.h"
{forest}
int classifier_predict(const uint8_t *codes) {{ return forest_predict(codes, {ports}); }}
""",
}


def on_the_chip(folder):
    circuit = hdlgen.load(folder)
    if front_end := circuit.front_end:
        most = avr.ROW_BYTES // (2 * len(front_end.channels.ports))
        rows = probe_samples(front_end, 8, 1).samples[:most]
        ends, features, _ = front_end.run(rows)
        expected = np.full(len(rows), -1)
        expected[ends] = circuit.evaluate(features)
    else:
        rows = probe_codes(circuit.encoding, avr.ROW_BYTES // (4 * len(circuit.encoding.ports)))
        expected = circuit.evaluate(rows)
    run, (flash, static) = avr.run(circuit, rows), avr.footprint(circuit)
    print(
        f"{folder}: {flash:,} bytes of flash; {static} of static RAM and {run.stack} of stack; "
        f"{run.cycles.mean():,.0f} cycles a call and at most {run.cycles.max():,}, which is "
        f"{avr.HERTZ / run.cycles.max():,.0f} a second; "
        f"{(run.answers != expected).sum()} mismatches in {len(rows):,}"
    )


def measured(circuit, files, codes, labels):
    answers = run_c(circuit, files, "classifier", codes, np.zeros((0, 1))).answers[:, 0]
    flash, _ = avr.footprint(circuit, files)
    return {"accuracy": 100 * balanced_accuracy_score(labels, answers), "flash": flash}


def against_emlearn(work):
    import emlearn

    results = []
    for folder in sorted(work.glob("*-250")):
        table, circuit = folder.name.removesuffix("-250"), hdlgen.load(folder)
        train, test = (pd.read_csv(work / f"{table}.{part}.csv") for part in ("train", "test"))
        wanted, labels = train.pop("label"), test.pop("label")
        codes, files = circuit.encoding.encode(test), c_files(circuit, "classifier")
        results.append(
            {"table": table, "model": "hdlgen"} | measured(circuit, files, codes, labels)
        )
        for trees, depth in FORESTS:
            settings = {"max_depth": depth, "class_weight": "balanced", "random_state": 0}
            forest = RandomForestClassifier(trees, **settings).fit(train.to_numpy(), wanted)
            # emlearn tests `code < int(threshold)`, where scikit-learn tests `code <= threshold`.
            for tree in forest.estimators_:
                tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
            text = emlearn.convert(forest, method="inline", dtype="uint8_t").save(name="forest")
            text = text.replace("#include <eml_trees.h>", "")
            files = {f: t.format(forest=text, ports=test.shape[1]) for f, t in ADAPTER.items()}
            found = measured(circuit, files, test.to_numpy(), labels)
            results.append({"table": table, "model": f"{trees} trees of depth {depth}"} | found)
    frame = pd.DataFrame(results)
    print(frame.pivot(index="model", columns="table").round(1).to_string())
    print(frame.groupby("model")[["accuracy", "flash"]].mean().sort_values("flash").round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--suite", type=Path)
    args = parser.parse_args()
    for folder in args.folders:
        on_the_chip(folder)
    if args.suite:
        against_emlearn(args.suite)


if __name__ == "__main__":
    main()

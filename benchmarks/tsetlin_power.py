"""Area and energy against the literal budget, on MNIST's test images, in a library of cells.

    python benchmarks/tsetlin_power.py DATA LIBERTY [--budgets 2,4,0] [--clauses 40]

The paper's claim is about the clause logic, so that is measured alone too, with an output for
each clause. A budget of 0 is none.
"""

import argparse
from pathlib import Path

import numpy as np
from tsetlin_budgets import cpu_seconds, mnist

from hdlgen.artifacts.silicon import measure_cells
from hdlgen.circuit import Circuit, Clauses, ValueOutput
from hdlgen.circuit.outputs import ExtraOutput
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner

PROOF_SECONDS = 600


def clause_logic(circuit):
    last = max(at for at, block in enumerate(circuit.blocks) if isinstance(block, Clauses))
    first, *others = circuit.block_wires[last]
    outputs = tuple(ExtraOutput(f"clause{wire}", wire) for wire in others)
    blocks = circuit.blocks[: last + 1]
    return Circuit("clauses", circuit.encoding, blocks, first, ValueOutput(), outputs)


def in_cells(circuit, liberty, codes):
    aig = Netlist(circuit).aig
    _, report = measure_cells(circuit, aig, liberty, codes, "classifier", PROOF_SECONDS)
    assert report["equivalence"] == "proved"
    return aig, report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("liberty", type=Path)
    parser.add_argument("--budgets", default="2,4,8,0")
    parser.add_argument("--clauses", type=int, default=40, help="for each class")
    args = parser.parse_args()
    training, test = mnist(args.data)
    print("budget | literals | accuracy | ANDs | um^2 | ns | pJ | clauses' um^2 | clauses' pJ")
    for budget in map(int, args.budgets.split(",")):
        settings = {
            "clauses": args.clauses,
            "epochs": 10,
            "specificity": 10,
            "threads": 1,
        }
        options = BuildOptions(method="tsetlin", metric="accuracy")
        options = options.with_settings(settings | {"literal_budget": budget or None})
        learned = search(Inputs(training), options).learned
        circuit, codes = learned.circuit, learned.circuit.encoding.encode(test.features)
        aig, whole = in_cells(circuit, args.liberty, codes)
        _, part = in_cells(clause_logic(circuit), args.liberty, codes)
        accuracy = 100 * np.mean(AigRunner(circuit, aig).on_codes(codes) == test.targets)
        figures = [learned.details["tsetlin"]["mean_literals"], accuracy, aig.ands]
        figures += [whole[key] for key in ("area_um2", "delay_ns", "energy_pj")]
        figures += [part["area_um2"], part["energy_pj"]]
        print(budget, *(f"{figure:,.1f}" for figure in figures), sep=" | ", flush=True)
    print(f"{cpu_seconds():.0f} CPU seconds")


if __name__ == "__main__":
    main()

"""Networks (--method arithmetic, forest, logicnet and compact)."""

import argparse


def whole_numbers(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")))
    except ValueError:
        message = f"{text!r} must be whole numbers with commas between them, such as 12,10"
        raise argparse.ArgumentTypeError(message) from None


def add_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--quant",
        type=whole_numbers,
        metavar="M,I",
        help="words of M bits, I of them fractional (arithmetic: 10,6; forest, logicnet: 7,3)",
    )
    add(
        "--hidden",
        type=whole_numbers,
        metavar="N,N",
        help="neurons in each hidden layer (default 5,4,3; compact chooses its own)",
    )
    add("--optimiser", choices=["adam", "radam"], help="default adam")
    add("--scaling", choices=["robust", "zscore"], help="of the number columns (default robust)")
    add(
        "--epochs",
        type=int,
        metavar="N",
        help="passes over the rows (arithmetic, forest, logicnet: at most 200; also for tsetlin)",
    )
    add(
        "--trees",
        type=int,
        metavar="N",
        help="forest: trees for each neuron (default 3; with --refine, all that pay)",
    )
    add(
        "--depth",
        type=int,
        metavar="N",
        help="forest: of each tree (default 10); logicnet: layers of tables (default 4)",
    )
    add("--bitwise", action="store_true", help="forest: one forest for each bit of each neuron")
    add("--tie", type=int, choices=[0, 1], help="--bitwise: the bit of a tied vote (default 1)")
    add(
        "--no-inverse-weighting",
        dest="inverse_weighting",
        action="store_false",
        help="forest: don't give rare activations more weight",
    )
    add(
        "--refine",
        action="store_true",
        help="forest: train each layer on the circuit's own codes, and prune by gates",
    )
    add("--width", type=int, metavar="N", help="logicnet: tables in each layer (default 50)")
    add("--lut-size", type=int, metavar="K", help="logicnet: inputs of each table (default 3)")
    add(
        "--last-layer",
        choices=["arithmetic", "learned"],
        help="forest, logicnet: how the class scores are made (default arithmetic)",
    )

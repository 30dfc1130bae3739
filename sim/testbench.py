"""A cocotb testbench to copy and adapt. It checks Verilog against an hdlgen model, row by row.

    python testbench.py DIR TABLE.csv [--source FILE ...] [--top MODULE] [--simulator verilator]

For a design of your own around the classifier, change `classify`.
"""

import argparse
import os
import sys
from pathlib import Path

import cocotb
import pandas as pd
from cocotb.triggers import Timer
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

import hdlgen


async def classify(dut, codes, output):
    """Send one row, as `{port: code}`, and return the answer. Add any clock and handshake here."""
    for port, code in codes.items():
        dut[port].value = code
    await Timer(1, "ns")
    return int(str(dut[output].value), 2)  # an X or a Z raises an error


@cocotb.test()
async def every_row_matches_the_model(dut):
    circuit = hdlgen.load(os.environ["MODEL_DIR"])
    ports = [port.name for port in circuit.encoding.ports]
    codes = circuit.encoding.encode(pd.read_csv(os.environ["TABLE"]))
    assert len(codes), "the table has no rows"
    # Answers are compared as bits, since a regression's value can be negative.
    expected = [code % 2**circuit.output_range.width for code in circuit.evaluate(codes).tolist()]
    for number, row in enumerate(codes.tolist()):
        answer = await classify(dut, dict(zip(ports, row, strict=True)), circuit.output.port)
        assert answer == expected[number], f"row {number} gave {answer}, not {expected[number]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a build folder")
    parser.add_argument("table", type=Path, help="a CSV file with the circuit's columns")
    parser.add_argument("--source", type=Path, action="append", default=[], help="more Verilog")
    parser.add_argument("--top", default="classifier")
    parser.add_argument("--simulator", default="icarus")
    args = parser.parse_args()

    runner = get_runner(args.simulator)
    sources = [args.folder / "circuit.v", *args.source]
    runner.build(sources=sources, hdl_toplevel=args.top, timescale=("1ns", "1ps"), always=True)
    settings = {
        "MODEL_DIR": str(args.folder.resolve()),
        "TABLE": str(args.table.resolve()),
        # Or cocotb would spend seconds on rewriting the assertions of every library too.
        "COCOTB_REWRITE_ASSERTION_FILES": Path(__file__).name,
    }
    tests, failed = get_results(runner.test(Path(__file__).stem, args.top, extra_env=settings))
    # The runner returns normally even if this file could not be imported.
    return 0 if tests and not failed else 1


if __name__ == "__main__":
    sys.exit(main())

"""Small circuits for the tests of the pipeline and the boards, each synthesised once."""

from functools import cache

import numpy as np
import pandas as pd

from hdlgen import circuit as ir
from hdlgen.circuit.model_file import to_json
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.vectors import probe_codes


def number(name, low, high, **more):
    seen = float(low), float(high)
    return ir.NumberColumn(
        name=name, port=name, low=low, high=high, fill=low, seen=seen, whole=True, **more
    )


def _builder(*columns):
    return ir.Builder(ir.Encoding(columns))


@cache
def classifier(bias=0):
    """Three classes from a signed port and two unsigned ones. It never reads `idle`."""
    builder = _builder(
        number("a", 0, 31), number("idle", 0, 255), number("b", -8, 7), number("c", 0, 7)
    )
    sums = ir.WeightedSums.dense([[1, 1, 0], [0, -2, 3], [0, 2, 1]], [bias, 1, 10])
    label = builder.decide(builder.add("scores", sums, [0, 2, 3]))
    return Netlist(builder.finish("rules", label, ir.ClassOutput(("high", "low", "mid"))))


@cache
def regressor():
    """A signed answer of several bytes, which is longer than its row."""
    builder = _builder(number("x", -32, 31))
    (value,) = builder.add("sum", ir.WeightedSums.dense([[4097]], [-3]), [0])
    return Netlist(builder.finish("compact", value, ir.ValueOutput(scale=0.5)))


@cache
def constant():
    builder = _builder(number("x", 0, 3))
    return Netlist(builder.finish("rules", builder.constant(1), ir.ClassOutput(("no", "yes"))))


@cache
def sensor():
    """Eight converter channels: one port is narrow, one has a floor, and one a missing flag."""
    columns = [number(f"ch{k}", 0, 4095) for k in range(5)]
    columns += [number("narrow", 0, 1023), number("floored", 2100, 4095)]
    builder = _builder(*columns, number("flagged", 0, 4095, flag="flagged_missing"))
    limits = (2001, 1365, 2730, 2049, 1999, 700, 2050, 2047, 1)
    bits = builder.add("tests", ir.Thresholds(limits), range(9))
    sums = ir.WeightedSums.dense([[1, 2, 1, 2, 1, 2, 1, 2, 1]], [0])
    (label,) = builder.add("count", sums, bits)
    return Netlist(builder.finish("rules", label, ir.ClassOutput(tuple(range(14)))))


def codes(netlist, count, seed=0):
    return probe_codes(netlist.circuit.encoding, count, seed)


def expected(netlist, rows):
    return netlist.circuit.evaluate(np.asarray(rows)).tolist()


def save(netlist, folder, rows=150):
    """Write a build folder with `rows.csv` in it, and return both paths as text."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.json").write_bytes(to_json(netlist.circuit))
    (folder / "circuit.aig").write_bytes(to_aiger(netlist.aig))
    table = pd.DataFrame(codes(netlist, rows), columns=list(netlist.circuit.encoding.wires))
    table.to_csv(folder / "rows.csv", index=False)
    return str(folder), str(folder / "rows.csv")

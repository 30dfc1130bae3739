"""A circuit's probabilities: its votes, leaves or score, read through its calibration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit.blocks import Override
from hdlgen.circuit.blocks.trees import Tree, TreeCascade
from hdlgen.circuit.calibration import Calibration, LeafTable, RiskTable
from hdlgen.circuit.columns import Codes
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.points import SCORE
from hdlgen.errors import InputError

Floats = NDArray[np.float64]

ROWS_AT_ONCE = 100_000


def require_calibration(circuit: Circuit) -> Calibration:
    circuit.class_output("a probability")
    if circuit.front_end:
        raise InputError("a signal circuit gives a class for each window, and no probabilities")
    if circuit.calibration is None:
        raise InputError(
            f"this {circuit.method} circuit has no probabilities: they were never calibrated on "
            "rows that it had not seen, so no figure would be honest. Build it again from a "
            "labelled table, with a method such as score, rules or auto"
        )
    return circuit.calibration


def probabilities(circuit: Circuit, rows: Any, totals: NDArray[Any] | None = None) -> Floats:
    """For each raw row, each class's probability. `totals` are the simulated `score`, if known."""
    calibration = require_calibration(circuit)
    if isinstance(calibration, RiskTable) and totals is not None:
        return _from_totals(calibration, totals)
    frame = circuit.encoding.frame(rows)
    chunks = (frame[at : at + ROWS_AT_ONCE] for at in range(0, len(frame) or 1, ROWS_AT_ONCE))
    return np.concatenate(
        [calibrated(circuit, calibration, circuit.encoding.encode(chunk)) for chunk in chunks]
    )


def calibrated(circuit: Circuit, calibration: Calibration, codes: Codes) -> Floats:
    classes = len(circuit.class_output("a probability").classes)
    if isinstance(calibration, RiskTable):
        if SCORE in circuit.outputs and classes == 2 and calibration.positive in (0, 1):
            return _from_totals(calibration, circuit.evaluate(codes, SCORE))
    elif isinstance(calibration, LeafTable):
        table, (reached, count) = np.array(calibration.probabilities), leaves(circuit, codes)
        if table.shape == (count, classes):
            return (table / table.sum(axis=1, keepdims=True))[reached]
    elif (found := votes(circuit, codes)) is not None and len(calibration.biases) == classes:
        logits = calibration.slope * found + calibration.biases
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
    raise InputError("the model is damaged: its calibration is another circuit's; build again")


def votes(circuit: Circuit, codes: Codes) -> Floats | None:
    """By row and class, numbers whose largest gives the class, rules aside; None if none do."""
    decision = find_decision(circuit)
    classes = range(len(circuit.class_output("a probability").classes))
    if decision is None or sorted(decision.classes) != list(classes):
        return None
    found = circuit.values(codes, decision.scores).T.astype(np.float64)
    if decision.threshold is not None:
        found = np.column_stack([np.zeros(len(found)), found - (decision.threshold - 0.5)])
    return (found - found.max(axis=1, keepdims=True))[:, np.argsort(decision.classes)]


def leaves(circuit: Circuit, codes: Codes) -> tuple[NDArray[np.int64], int]:
    """The leaf that each row reaches, rules aside, and the number of leaves. See `LeafTable`."""
    wire = circuit.result
    while isinstance(block := (circuit.driver(wire) or (None,))[0], Override):
        wire = block.inputs[0]
    if circuit.ranges[wire].low == circuit.ranges[wire].high:  # the rules are the whole circuit
        wire = circuit.result
    if not (isinstance(block, TreeCascade) and len(block.trees) == 1 and block.trees[0].splits):
        answers = circuit.values(codes, [wire])[0].astype(np.int64)
        return answers, circuit.output_range.high + 1
    # Splits share the leaf of each class, so every way out of a split gets a leaf of its own here.
    splits = tuple(
        (tested, edge, below if below >= 0 else ~(2 * at), above if above >= 0 else ~(2 * at + 1))
        for at, (tested, edge, below, above) in enumerate(block.trees[0].splits)
    )
    reached = Tree(splits, ()).reached_leaves(circuit.values(codes, block.inputs))
    return reached.astype(np.int64), 2 * len(splits)


def _from_totals(table: RiskTable, totals: NDArray[Any]) -> Floats:
    risks = np.interp(totals.astype(np.float64), table.totals, table.risks)
    return np.column_stack([1 - risks, risks] if table.positive else [risks, 1 - risks])

"""Find a classifier's scores, and the block that picks a class from them."""

from typing import NamedTuple

import numpy as np

from hdlgen.circuit.blocks import Argmax, Override, Thresholds, TreeCascade
from hdlgen.circuit.graph import Circuit


class Decision(NamedTuple):
    """An argmax of the wires `scores`, or one score that gives 1 from `threshold` up.

    `output` is its place among the block's outputs. `classes[k]` is the class for its code k.
    """

    block: Argmax | Thresholds
    output: int
    scores: tuple[int, ...]
    threshold: int | None
    classes: tuple[int, ...]


def find_decision(circuit: Circuit) -> Decision | None:
    """Trace the main output back through overrides and relabelling. None if there are no scores."""
    return _decision_at(circuit, circuit.result)


def _decision_at(circuit: Circuit, wire: int) -> Decision | None:
    block, index = circuit.driver(wire) or (None, 0)
    if isinstance(block, Argmax):
        return Decision(block, index, block.inputs, None, tuple(range(len(block.inputs))))
    # A threshold on an input port is a test on a column, as in a tree with one split.
    if isinstance(block, Thresholds) and circuit.driver(score := block.inputs[index]):
        return Decision(block, index, (score,), block.thresholds[index], (0, 1))
    if isinstance(block, Override):
        return _decision_at(circuit, block.inputs[0])
    # An imported model decides in its own order of classes, which a look-up then changes.
    is_look_up = isinstance(block, TreeCascade) and len(block.inputs) == 1
    if block and is_look_up and (inner := _decision_at(circuit, block.inputs[0])):
        classes = block.evaluate(np.array([inner.classes]))[index].tolist()
        if sorted(classes) == sorted(inner.classes):
            return inner._replace(classes=tuple(classes))
    return None

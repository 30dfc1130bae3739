"""Move a circuit's decision toward one class."""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from hdlgen.circuit import Circuit, Neurons, Range, Thresholds, WeightedSums
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.decision import Decision, find_decision
from hdlgen.errors import InputError, option


def favoured_enough(
    circuit: Circuit, index: int, is_met: Callable[[Circuit, int], bool]
) -> Circuit:
    decision = find_decision(circuit)
    if decision is None:
        raise InputError(
            f"{option('min_recall')} moves a score's threshold, but this {circuit.method} circuit "
            f"has no scores; use {option('method', 'rules')}, with a larger budget "
            "if it is a constant"
        )
    low, high = Range.union(circuit.ranges[wire] for wire in decision.scores)
    amounts, score = range(min(high - low + 2, 2**62)), decision.classes.index(index)
    amount = bisect_left(
        amounts[:-1], True, key=lambda n: is_met(favoured(circuit, decision, score, n), index)
    )
    return favoured(circuit, decision, score, amount)


def favoured(circuit: Circuit, decision: Decision, index: int, amount: int) -> Circuit:
    """The circuit with `amount` added to the score behind one of the decision's codes."""
    block, position = (
        circuit.driver(decision.scores[index]) or (None, 0)
        if decision.threshold is None
        else (decision.block, decision.output)
    )
    changed: AnyBlock
    if isinstance(block, Thresholds) and block is decision.block:
        thresholds = list(block.thresholds)
        thresholds[position] += -amount if index else amount
        changed = replace(block, thresholds=tuple(thresholds))
    elif isinstance(block, WeightedSums | Neurons):
        biases = list(block.biases)
        biases[position] += amount << (block.shift if isinstance(block, Neurons) else 0)
        changed = replace(block, biases=tuple(biases))
    else:
        raise InputError(
            f"{option('min_recall')} can't move the scores of this {circuit.method} circuit; "
            f"use {option('method', 'rules')}"
        )
    return circuit.replace(blocks=tuple(changed if b is block else b for b in circuit.blocks))

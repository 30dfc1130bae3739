"""Meet recall floors by moving a circuit's operating point on validation rows."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from hdlgen.circuit import Circuit, ClassOutput, Neurons, Output, Range, Thresholds, WeightedSums
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.decision import Decision, find_decision
from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError, option
from hdlgen.progress import log
from hdlgen.synth.ports import Runner

VALIDATION_SHARE = 0.25
# Each round favours some class further, so demands that conflict show up within a few.
ROUNDS = 8


def recall_floors(output: Output, min_recall: Mapping[str, float]) -> dict[int, float]:
    if not isinstance(output, ClassOutput):
        raise InputError(f"{option('min_recall')} needs classes; leave it out for regression")
    return {output.index(name): floor for name, floor in min_recall.items()}


class OperatingPoint:
    """Shifts class scores just enough to meet each recall floor on the validation rows."""

    def __init__(self, validation: Dataset, min_recall: Mapping[str, float]) -> None:
        self.floors = recall_floors(validation.output, min_recall)
        self.validation, self.names = validation, validation.class_output("rules").names
        for index, floor in self.floors.items():
            count = int((validation.targets == index).sum())
            if not count:
                raise InputError(
                    f"class {self.names[index]!r} has too few rows to check {option('min_recall')}"
                )
            if count * (1 - floor) < 1:
                log.warning(
                    "%s rests on only %d validation rows of %r; expect less on new rows",
                    *(option("min_recall"), count, self.names[index]),
                )

    def apply(self, circuit: Circuit, overruled: Callable[[Circuit], Circuit]) -> Circuit:
        """Recall is judged on `overruled(circuit)`, since a rule can take rows from a class."""
        codes = overruled(circuit).encoding.encode(self.validation.features)

        def is_met(moved: Circuit, index: int) -> bool:
            answers = overruled(moved).evaluate(codes[self.validation.targets == index])
            return bool((answers == index).mean() >= self.floors[index])

        for _ in range(ROUNDS):
            unmet = [index for index in self.floors if not is_met(circuit, index)]
            if not unmet:
                return circuit
            circuit = _favoured_enough(circuit, unmet[0], is_met)
        wanted = ", ".join(f"{self.names[index]}={floor:g}" for index, floor in self.floors.items())
        raise InputError(
            f"no operating point gives {option('min_recall')} {wanted} on the validation rows; "
            f"lower a floor, raise {option('max_gates')}, or drop any {option('rules')} that gives "
            "its rows another class"
        )

    def report(self, runner: Runner, scored: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Each floor, beside the simulated recall on the validation rows and on the scored ones."""
        answers = runner.on_rows(self.validation.features)
        found = {}
        for index, floor in self.floors.items():
            own, name = answers[self.validation.targets == index], self.names[index]
            found[name] = {
                "floor": floor,
                "validation_recall": float((own == index).mean()),
                "validation_rows": len(own),
                "recall": scored["per_class"][name]["recall"],
            }
        return found


def _favoured_enough(
    circuit: Circuit, index: int, is_met: Callable[[Circuit, int], bool]
) -> Circuit:
    decision = find_decision(circuit)
    if decision is None:
        raise InputError(
            f"{option('min_recall')} moves a score's threshold, but this {circuit.method} circuit "
            f"has no scores; use {option('method', 'rules')}, with a larger {option('max_gates')} "
            "if it is a constant"
        )
    low, high = Range.union(circuit.ranges[wire] for wire in decision.scores)
    amounts, score = range(min(high - low + 2, 2**62)), decision.classes.index(index)
    amount = bisect_left(
        amounts[:-1], True, key=lambda n: is_met(_favoured(circuit, decision, score, n), index)
    )
    return _favoured(circuit, decision, score, amount)


def _favoured(circuit: Circuit, decision: Decision, index: int, amount: int) -> Circuit:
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

"""Meet `--min-recall` by moving a circuit's operating point on validation rows."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from hdlgen.circuit import (
    Argmax,
    Circuit,
    ClassOutput,
    Neurons,
    Output,
    Range,
    Thresholds,
    TreeCascade,
    WeightedSums,
)
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.builder import DECISION
from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError
from hdlgen.progress import log
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner

VALIDATION_SHARE = 0.25
# Each round favours some class further, so demands that conflict show up within a few.
ROUNDS = 8


def recall_floors(output: Output, min_recall: Mapping[str, float]) -> dict[int, float]:
    if not isinstance(output, ClassOutput):
        raise InputError("--min-recall needs classes, but the task is regression; leave it out")
    return {output.index(name): floor for name, floor in min_recall.items()}


class OperatingPoint:
    """Favours classes just enough that their recall on the validation rows meets its floor."""

    def __init__(self, validation: Dataset, min_recall: Mapping[str, float]) -> None:
        self.floors = recall_floors(validation.output, min_recall)
        self.validation, self.names = validation, validation.class_output("rules").names
        for index, floor in self.floors.items():
            count = int((validation.targets == index).sum())
            if not count:
                raise InputError(
                    f"--min-recall: class {self.names[index]!r} has too few rows to validate on"
                )
            if count * (1 - floor) < 1:
                log.warning(
                    "--min-recall rests on only %d validation rows of %r; expect less on new rows",
                    count,
                    self.names[index],
                )

    def apply(self, circuit: Circuit, overruled: Callable[[Circuit], Circuit]) -> Circuit:
        """Recall is judged on `overruled(circuit)`, since a `--rule` can take rows from a class."""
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
            f"no operating point gives --min-recall {wanted} on the validation rows; "
            "lower a floor, raise --max-gates, or drop any --rule that gives its rows another class"
        )

    def report(self, netlist: Netlist, scored: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Each floor, beside the simulated recall on the validation rows and on the scored ones."""
        answers = AigRunner(netlist.circuit, netlist.aig).on_rows(self.validation.features)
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
    decision = next((block for block in circuit.blocks if block.name == DECISION), None)
    if decision is None:
        raise InputError(
            f"--min-recall moves a score's threshold, but this {circuit.method} circuit has no "
            "scores; use --method rules, with a larger --max-gates if it is a constant"
        )
    low, high = Range.union(circuit.input_ranges(decision))
    amounts, score = range(min(high - low + 2, 2**62)), _score_of(circuit, decision, index)
    amount = bisect_left(
        amounts[:-1], True, key=lambda n: is_met(_favoured(circuit, decision, score, n), index)
    )
    return _favoured(circuit, decision, score, amount)


def _score_of(circuit: Circuit, decision: AnyBlock, index: int) -> int:
    """An imported model decides in its own order of classes, which a look-up then changes."""
    last = circuit.blocks[-1]
    if not isinstance(last, TreeCascade) or last.inputs != tuple(
        circuit.block_wires[circuit.blocks.index(decision)]
    ):
        return index
    places = last.evaluate(np.arange(circuit.output_range.high + 1)[None])[0]
    return int(np.argmax(places == index))


def _favoured(circuit: Circuit, decision: AnyBlock, index: int, amount: int) -> Circuit:
    """The circuit with `amount` added to one class's score."""
    block, position = (
        circuit.driver(decision.inputs[index]) or (None, 0)
        if isinstance(decision, Argmax)
        else (decision, 0)
    )
    changed: AnyBlock
    if isinstance(block, Thresholds) and block is decision:
        changed = replace(block, thresholds=(block.thresholds[0] + (-amount if index else amount),))
    elif isinstance(block, WeightedSums | Neurons):
        biases = list(block.biases)
        biases[position] += amount << (block.shift if isinstance(block, Neurons) else 0)
        changed = replace(block, biases=tuple(biases))
    else:
        raise InputError(
            f"--min-recall can't move the scores of this {circuit.method} circuit; "
            "use --method rules"
        )
    blocks = tuple(changed if other is block else other for other in circuit.blocks)
    return Circuit(circuit.method, circuit.encoding, blocks, circuit.result, circuit.output)

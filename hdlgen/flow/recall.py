"""Meet `--min-recall` by moving a circuit's operating point on validation rows."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from hdlgen.circuit import (
    Argmax,
    Circuit,
    ClassOutput,
    Codes,
    Neurons,
    Range,
    Thresholds,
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


def recall_floors(output: ClassOutput, min_recall: Mapping[str, float]) -> dict[int, float]:
    return {output.index(name): floor for name, floor in min_recall.items()}


class OperatingPoint:
    """Favours classes just enough that their recall on the validation rows meets its floor."""

    def __init__(self, validation: Dataset, min_recall: Mapping[str, float]) -> None:
        if not isinstance(validation.output, ClassOutput):
            raise InputError("--min-recall needs classes, but the task is regression")
        self.validation, self.names = validation, validation.output.names
        self.floors = recall_floors(validation.output, min_recall)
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

    def apply(self, circuit: Circuit) -> Circuit:
        codes = circuit.encoding.encode(self.validation.features)
        for _ in range(ROUNDS):
            unmet = [index for index in self.floors if not self._is_met(circuit, codes, index)]
            if not unmet:
                return circuit
            circuit = self._favoured_enough(circuit, codes, unmet[0])
        wanted = ", ".join(f"{self.names[index]}={floor:g}" for index, floor in self.floors.items())
        raise InputError(
            f"no operating point gives --min-recall {wanted} on the validation rows; "
            "lower a floor, or raise --max-gates"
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

    def _is_met(self, circuit: Circuit, codes: Codes, index: int) -> bool:
        answers = circuit.evaluate(codes[self.validation.targets == index])
        return bool((answers == index).mean() >= self.floors[index])

    def _favoured_enough(self, circuit: Circuit, codes: Codes, index: int) -> Circuit:
        decision = next((block for block in circuit.blocks if block.name == DECISION), None)
        if decision is None:
            raise InputError(
                f"--min-recall moves a score's threshold, but this {circuit.method} circuit has no "
                "scores; use --method rules, with a larger --max-gates if it is a constant"
            )
        low, high = Range.union(circuit.input_ranges(decision))
        amounts = range(min(high - low + 2, 2**62))
        amount = bisect_left(
            amounts[:-1],
            True,
            key=lambda n: self._is_met(_favoured(circuit, decision, index, n), codes, index),
        )
        return _favoured(circuit, decision, index, amount)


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
            f"--min-recall can't move the scores of this {circuit.method} circuit; use --method rules"
        )
    blocks = tuple(changed if other is block else other for other in circuit.blocks)
    return Circuit(circuit.method, circuit.encoding, blocks, circuit.result, circuit.output)

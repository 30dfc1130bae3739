"""Assemble a circuit block by block."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.blocks import AnyBlock, Argmax, Thresholds, WeightedSums
from hdlgen.circuit.blocks.base import connected, output_ranges
from hdlgen.circuit.columns import Codes
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.front_end import FrontEnd
from hdlgen.circuit.graph import Circuit, trace_blocks
from hdlgen.circuit.outputs import ExtraOutput, Output


class Builder:
    """Holds a circuit's blocks and wire ranges while it is built. The ports are the first wires."""

    def __init__(self, encoding: Encoding, front_end: FrontEnd | None = None) -> None:
        self.encoding, self.front_end = encoding, front_end
        self.blocks: list[AnyBlock] = []
        self.ranges = [port.span for port in encoding.ports]
        self.extra_outputs: list[ExtraOutput] = []
        self._make: Callable[..., Circuit] = partial(Circuit, front_end=front_end)

    @classmethod
    def extending(cls, circuit: Circuit) -> "Builder":
        """A builder that adds to a circuit. `finish` keeps the fields that it doesn't set."""
        builder = cls(circuit.encoding, circuit.front_end)
        builder.blocks, builder.ranges = list(circuit.blocks), list(circuit.ranges)
        builder.extra_outputs, builder._make = list(circuit.extra_outputs), circuit.replace
        return builder

    def add(self, name: str, block: AnyBlock, inputs: Iterable[int]) -> list[int]:
        """Connect a block to some wires and return its own. One with no outputs is left out."""
        block = connected(block, name, inputs, self.blocks)
        start = len(self.ranges)
        if outputs := output_ranges(block, self.ranges):
            self.ranges += outputs
            self.blocks.append(block)
        return list(range(start, len(self.ranges)))

    def constant(self, value: int) -> int:
        return self.add("constant", WeightedSums(((),), (value,)), [])[0]

    def decide(self, scores: Sequence[int]) -> int:
        """The class index: the argmax of the scores, or whether a lone score is above zero."""
        if len(scores) == 1:
            return self.add("decision", Thresholds((1,)), scores)[0]
        return self.add("decision", Argmax(), scores)[0]

    def add_output(self, port: str, wire: int) -> None:
        """Bring a wire out on a port of its own, beside the main output."""
        self.extra_outputs.append(ExtraOutput(port, int(wire)))

    def trace(self, codes: Codes) -> list[Values]:
        """The values of every wire so far for these rows of port codes."""
        return trace_blocks(self.blocks, codes)

    def finish(self, method: str, result: int, output: Output) -> Circuit:
        return self._make(
            method=method,
            encoding=self.encoding,
            blocks=tuple(self.blocks),
            result=int(result),
            output=output,
            extra_outputs=tuple(self.extra_outputs),
        )

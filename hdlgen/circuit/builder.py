"""Assemble a circuit block by block."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.blocks import AnyBlock, Argmax, Thresholds, WeightedSums
from hdlgen.circuit.columns import Codes
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.graph import Circuit, output_ranges, trace_blocks
from hdlgen.circuit.outputs import ExtraOutput, Output


class Builder:
    """Holds a circuit's blocks and wire ranges while it is built. The ports are the first wires."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.blocks: list[AnyBlock] = []
        self.ranges = [port.span for port in encoding.ports]
        self.extra_outputs: list[ExtraOutput] = []
        self._make: Callable[..., Circuit] = Circuit

    @classmethod
    def extending(cls, circuit: Circuit) -> "Builder":
        """A builder that adds to a circuit. `finish` keeps the fields that it doesn't set."""
        builder = cls(circuit.encoding)
        builder.blocks, builder.ranges = list(circuit.blocks), list(circuit.ranges)
        builder.extra_outputs, builder._make = list(circuit.extra_outputs), circuit.replace
        return builder

    def add(self, name: str, block: AnyBlock, inputs: Iterable[int]) -> list[int]:
        """Connect a block to some wires and return its own. One with no outputs is left out."""
        names, stem, number = {other.name for other in self.blocks}, name, 1
        while name in names:
            number += 1
            name = f"{stem}_{number}"
        block = msgspec.structs.replace(block, name=name, inputs=tuple(map(int, inputs)))
        # NumPy integers would overflow in range arithmetic, and Amaranth rejects them.
        plain = msgspec.to_builtins(block, enc_hook=lambda value: value.tolist())
        block = msgspec.convert(plain, type(block))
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

"""What every kind of block provides."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.names import is_identifier
from hdlgen.circuit.ranges import Range
from hdlgen.errors import InputError

# Wider than any model needs; it keeps a damaged file from asking for astronomic shifts.
MAX_WIDTH = 256


class Block(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    """A named function from some wires to some more. Its meaning, once released, never changes.

    `inputs` are wire numbers in the circuit. A block's other fields count its own inputs from 0.
    """

    name: str = ""
    inputs: tuple[int, ...] = ()

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        """The range of each output. Raises `InputError` if the block doesn't suit these inputs."""
        raise NotImplementedError

    def evaluate(self, inputs: Values) -> Values:
        """The outputs, a row for each, from the inputs, a row for each."""
        raise NotImplementedError

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        """The estimated size, for inputs with these ranges."""
        raise NotImplementedError

    def require(self, condition: object, rule: str) -> None:
        if not condition:
            raise InputError(f"{type(self).__name__} block {self.name!r}: {rule}")

    def require_bits(self, inputs: Iterable[Range]) -> None:
        self.require(all(0 <= low <= high <= 1 for low, high in inputs), "inputs must be bits")

    def require_indices(self, indices: Iterable[int], count: int) -> None:
        self.require(all(0 <= index < count for index in indices), "it reads an input it lacks")

    def require_one_each(self, inputs: Sequence[Range], *fields: Sequence[object]) -> None:
        self.require(all(len(field) == len(inputs) for field in fields), "one setting an input")

    def require_shifts(self, shifts: Iterable[int]) -> None:
        self.require(all(0 <= shift <= MAX_WIDTH for shift in shifts), "a shift is out of range")


Kind = TypeVar("Kind", bound=Block)


def output_ranges(block: Block, wires: Sequence[Range]) -> list[Range]:
    """Check a block that reads some of these wires, and give the ranges of the wires it adds."""
    block.require(is_identifier(block.name), "its name must be a Verilog identifier")
    block.require_indices(block.inputs, len(wires))
    ranges = block.ranges([wires[wire] for wire in block.inputs])
    block.require(all(span.width <= MAX_WIDTH for span in ranges), "an output is too wide")
    return ranges


def number_wires(
    ports: Iterable[Range], blocks: Iterable[Block]
) -> tuple[list[Range], list[range]]:
    """The range of every wire, the ports first, and the wires that each block drives."""
    ranges, wires = list(ports), []
    for block in blocks:
        start = len(ranges)
        ranges += output_ranges(block, ranges)
        wires.append(range(start, len(ranges)))
    return ranges, wires


def connected(block: Kind, name: str, inputs: Iterable[int], others: Iterable[Block]) -> Kind:
    """A copy of a block that reads these wires, under a name that none of the others has."""
    names, stem, number = {other.name for other in others}, name, 1
    while name in names:
        number += 1
        name = f"{stem}_{number}"
    block = msgspec.structs.replace(block, name=name, inputs=tuple(map(int, inputs)))
    # NumPy integers would overflow in range arithmetic, and Amaranth rejects them.
    plain = msgspec.to_builtins(block, enc_hook=lambda value: value.tolist())
    return msgspec.convert(plain, type(block))

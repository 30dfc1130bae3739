"""What every kind of block provides."""

from collections.abc import Iterable, Sequence

import msgspec

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.cost import CostModel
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

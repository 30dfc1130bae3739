"""An and-inverter graph, with or without latches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

# A flip-flop takes about the area of this many ANDs in a standard-cell library.
GATES_PER_LATCH = 6


@dataclass(frozen=True, eq=False)
class Aig:
    """Node 0 is false, the inputs follow, and then the gates, each after the nodes that it reads.

    A literal is twice its node, plus one if negated. `gates` has two literals in each row.

    `starts` has each latch's starting value. The latches are the last inputs, and their next values
    the last outputs, so whatever ignores `starts` sees the logic of one clock cycle.
    """

    input_names: tuple[str, ...]
    gates: NDArray[np.int64]
    outputs: tuple[int, ...]
    output_names: tuple[str, ...]
    comment: str = ""
    starts: tuple[int, ...] = ()

    @property
    def ands(self) -> int:
        return len(self.gates)

    @property
    def latches(self) -> int:
        return len(self.starts)

    @property
    def size(self) -> int:
        """The size in gates, which a budget bounds."""
        return self.ands + GATES_PER_LATCH * self.latches

    @property
    def port_inputs(self) -> tuple[str, ...]:
        """The names of the inputs that are not latches."""
        return self.input_names[: len(self.input_names) - self.latches]

    @property
    def port_outputs(self) -> dict[str, int]:
        """The literal of each output that is not a latch's next value, by its name."""
        count = len(self.outputs) - self.latches
        return dict(zip(self.output_names[:count], self.outputs[:count], strict=True))

    @property
    def next_values(self) -> tuple[int, ...]:
        """The literal that each latch takes at the clock's edge."""
        return self.outputs[len(self.outputs) - self.latches :]

    @property
    def first_gate(self) -> int:
        return 1 + len(self.input_names)

    @cached_property
    def depths(self) -> list[int]:
        """The most gates on a path from an input to each node."""
        depths = [0] * self.first_gate
        for left, right in (self.gates >> 1).tolist():
            depths.append(1 + max(depths[left], depths[right]))
        return depths

    @property
    def levels(self) -> int:
        return max((self.depths[literal >> 1] for literal in self.outputs), default=0)

    def cone(self, literals: Sequence[int]) -> NDArray[np.bool_]:
        """For each node, whether one of these literals depends on it by structure."""
        reached = [False] * (self.first_gate + self.ands)
        for literal in literals:
            reached[literal >> 1] = True
        fanins = (self.gates >> 1).tolist()
        for gate in reversed(range(self.ands)):
            if reached[self.first_gate + gate]:
                left, right = fanins[gate]
                reached[left] = reached[right] = True
        return np.array(reached)

    @cached_property
    def read_inputs(self) -> list[int]:
        """The positions of the inputs that some output depends on by structure."""
        return np.flatnonzero(self.cone(self.outputs)[1 : self.first_gate]).tolist()

    def reordered(self, input_names: Sequence[str], output_names: Sequence[str]) -> "Aig":
        """The same function, with its inputs and outputs in this order."""
        node_of = {name: 1 + position for position, name in enumerate(input_names)}
        nodes = np.arange(self.first_gate + self.ands) + len(input_names) - len(self.input_names)
        nodes[: self.first_gate] = [0, *(node_of[name] for name in self.input_names)]
        literals = (2 * nodes[:, None] + np.arange(2)).ravel()
        outputs = dict(zip(self.output_names, literals[list(self.outputs)].tolist(), strict=True))
        return replace(
            self,
            input_names=tuple(input_names),
            gates=literals[self.gates],
            outputs=tuple(outputs[name] for name in output_names),
            output_names=tuple(output_names),
        )

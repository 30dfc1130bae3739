"""A network of look-up tables (LUTs), as an FPGA holds it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from hdlgen.logic.aig import Aig
from hdlgen.logic.building import FALSE, AigBuilder


class Table(NamedTuple):
    """Its output is bit a of `entries`, where the nodes `inputs` spell a, lowest bit first."""

    inputs: tuple[int, ...]
    entries: int

    @property
    def is_lut(self) -> bool:
        """A constant, a wire or an inverter takes no LUT."""
        return len(self.inputs) > 1


class LutCell(NamedTuple):
    """A device's LUT as its tools name it: the cell, the parameter for the entries, the pins."""

    name: str
    entries: str
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class LutNetwork:
    """Node 0 is false, the inputs follow, and then the tables, each after the nodes it reads.

    As in an `Aig`, the latches are the last inputs, and their next values the last outputs.
    `cell` is the device's LUT, once a device has been chosen.
    """

    input_names: tuple[str, ...]
    tables: tuple[Table, ...]
    outputs: tuple[int, ...]
    output_names: tuple[str, ...]
    starts: tuple[int, ...] = ()
    cell: LutCell | None = None

    @property
    def first_table(self) -> int:
        return 1 + len(self.input_names)

    @cached_property
    def luts(self) -> int:
        return sum(table.is_lut for table in self.tables)

    @cached_property
    def levels(self) -> int:
        """The most LUTs on a path from an input to an output."""
        depths = [0] * self.first_table
        for table in self.tables:
            depths.append(table.is_lut + max((depths[node] for node in table.inputs), default=0))
        return max((depths[node] for node in self.outputs), default=0)

    def with_outputs(self, names: Container[str]) -> "LutNetwork":
        """With only these outputs and the latches, and only the tables that they need."""
        ports = len(self.outputs) - len(self.starts)
        kept = [at for at, name in enumerate(self.output_names) if name in names or at >= ports]
        needed = {*range(self.first_table), *(self.outputs[at] for at in kept)}
        for node, table in reversed(list(enumerate(self.tables, self.first_table))):
            needed.update(table.inputs if node in needed else ())
        moved = {node: place for place, node in enumerate(sorted(needed))}
        tables = (t for node, t in enumerate(self.tables, self.first_table) if node in needed)
        return replace(
            self,
            tables=tuple(Table(tuple(map(moved.__getitem__, t.inputs)), t.entries) for t in tables),
            outputs=tuple(moved[self.outputs[at]] for at in kept),
            output_names=tuple(self.output_names[at] for at in kept),
        )

    def to_aig(self) -> Aig:
        builder = AigBuilder()
        literals = [FALSE, *(builder.new_input() for _ in self.input_names)]
        for inputs, entries in self.tables:
            literals.append(_look_up(builder, entries, [literals[node] for node in inputs]))
        outputs = [literals[node] for node in self.outputs]
        aig = builder.finish(outputs, self.input_names, self.output_names)
        return replace(aig, starts=self.starts)


def _look_up(builder: AigBuilder, entries: int, address: Sequence[int]) -> int:
    if not (address and entries):
        return entries
    high, low = divmod(entries, 1 << (1 << len(address) - 1))
    halves = (_look_up(builder, half, address[:-1]) for half in (high, low))
    return builder.choose(address[-1], *halves)

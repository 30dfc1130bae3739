"""A network of look-up tables (LUTs), as an FPGA holds it."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class LutNetwork:
    """Node 0 is false, the inputs follow, and then the tables, each after the nodes it reads.

    As in an `Aig`, the latches are the last inputs, and their next values the last outputs.
    """

    input_names: tuple[str, ...]
    tables: tuple[Table, ...]
    outputs: tuple[int, ...]
    output_names: tuple[str, ...]
    starts: tuple[int, ...] = ()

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

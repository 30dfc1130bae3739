"""Assemble a front end block by block."""

from collections.abc import Iterable

import msgspec

from hdlgen.circuit.blocks.base import connected, output_ranges
from hdlgen.circuit.builder import Builder
from hdlgen.circuit.columns import NumberColumn
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.front_end import Feature, FrontBlock, FrontEnd
from hdlgen.circuit.names import PortNamer


class FrontEndBuilder:
    """Holds a front end's blocks and features while it is built. Channels are the first wires."""

    def __init__(self, channels: Encoding) -> None:
        self.channels = channels
        self.blocks: list[FrontBlock] = []
        self.ranges = [port.span for port in channels.ports]
        self.features: list[Feature] = []
        self._columns: list[NumberColumn] = []
        self._namer = PortNamer((), ("label", "value", "score"))
        self._made: dict[FrontBlock, list[int]] = {}

    def add(self, name: str, block: FrontBlock, inputs: Iterable[int] = ()) -> list[int]:
        """Connect a block to some wires and return its own. Equal blocks are built only once."""
        block = connected(block, name, inputs, self.blocks)
        unnamed = msgspec.structs.replace(block, name="")
        if unnamed not in self._made:
            start = len(self.ranges)
            self.ranges += output_ranges(block, self.ranges)
            self.blocks.append(block)
            self._made[unnamed] = list(range(start, len(self.ranges)))
        return self._made[unnamed]

    def add_feature(
        self, name: str, feature: Feature, *, unit: float = 1.0, offset: float = 0.0
    ) -> int:
        """Give the classifier a column, and return its port's number.

        The column's value is `offset` plus `unit` times the register's.
        """
        low, high = (end >> feature.shift for end in self.ranges[feature.wire])
        name, step = self._namer.extra(name), float(unit * (1 << feature.shift))
        offset = float(offset)
        self.features.append(feature)
        self._columns.append(
            NumberColumn(
                name=name,
                port=name,
                low=low,
                high=high,
                fill=min(max(0, low), high),
                step=step,
                offset=offset,
                seen=(offset + low * step, offset + (high + 1) * step - unit),
                whole=float(unit).is_integer() and offset.is_integer(),
            )
        )
        return len(self._columns) - 1

    def finish(self, rate: float | None = None, pretrigger: int = 0) -> Builder:
        """A builder for the classifier, whose ports are the features."""
        front_end = FrontEnd(
            self.channels, tuple(self.blocks), tuple(self.features), rate, pretrigger
        )
        return Builder(Encoding(tuple(self._columns)), front_end)

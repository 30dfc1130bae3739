"""The memories of a folded circuit: tables of constants, and buffers for values from the bus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import Out

from hdlgen.circuit import Range
from hdlgen.circuit.arrays import Values, narrowed
from hdlgen.gateware.base import named, shape_of

# Each run of slots that a buffer keeps costs two comparators; beyond this many, gaps are kept too.
MOST_RUNS = 4

# Yosys's name for a large memory that has one address for reading and writing, and no contents.
SINGLE_PORT = "huge"

Row = dict[str, Value]


class BusSignature(wiring.Signature):
    """Every value of a row passes once over the bus. Its `slot` is its place in that order."""

    def __init__(self, slots: int, values: Range) -> None:
        super().__init__(
            {"valid": Out(1), "slot": Out(range(slots)), "value": Out(shape_of(values))}
        )


@dataclass
class Store:
    """One memory. For a board, `style` tells synthesis what to make it of.

    One that `takes_turns` is written in full before it is read, so one port will do.
    """

    name: str
    depth: int
    width: int
    writable: bool = False
    takes_turns: bool = False
    style: str | None = None

    @property
    def bits(self) -> int:
        return self.depth * self.width

    def build(self, m: Module, words: Sequence[int] = ()) -> memory.Memory:
        attrs = {"ram_style": self.style} if self.style else {}
        built = memory.Memory(shape=self.width, depth=max(self.depth, 2), init=words, attrs=attrs)
        m.submodules[self.name] = built
        return built


def read_port(m: Module, built: memory.Memory, address: Value) -> Value:
    """The word at an address, one cycle later."""
    port = built.read_port()
    m.d.comb += port.addr.eq(address)
    return port.data


def write_port(m: Module, built: memory.Memory, enable: Value, address: Value, word: Value) -> None:
    port = built.write_port()
    m.d.comb += [port.en.eq(enable), port.addr.eq(address), port.data.eq(word)]


def register(m: Module, name: str, value: Any, shape: ShapeLike | None = None) -> Value:
    """A value one cycle later. It has no reset, so a flag that has one must say when it counts."""
    if isinstance(value, Const):
        return value
    held = Signal(value.shape() if shape is None else shape, name=name, reset_less=True)
    m.d.sync += held.eq(value)
    return held


def flag(m: Module, name: str, value: Value) -> Signal:
    """A value one cycle later, and 0 after a reset."""
    held = Signal(len(value), name=name)
    m.d.sync += held.eq(value)
    return held


def counter(m: Module, name: str, count: int, advance: Value) -> tuple[Value, Value]:
    """A count from 0 that starts again after `count` steps, and whether it is at its last."""
    if count == 1:
        return Const(0, 1), Const(1)
    index = Signal(range(count), name=name)
    at_last = named(m, f"{name}_at_last", index == count - 1)
    with m.If(advance):
        m.d.sync += index.eq(Mux(at_last, 0, index + 1))
    return index, at_last


class _Field(NamedTuple):
    """A column is stored as `(value - base) >> shift`, in `width` bits."""

    values: Values
    span: Range
    base: int
    shift: int
    width: int

    @classmethod
    def of(cls, column: Any) -> "_Field":
        values = column if getattr(column, "dtype", object) == np.int64 else narrowed(column)
        span = Range(int(values.min()), int(values.max()))
        ones = int(np.bitwise_or.reduce(values - span.low))
        shift = max(0, (ones & -ones).bit_length() - 1)
        width = (span.high - span.low >> shift).bit_length()
        if width == span.width:  # as it is, it needs no adder
            return cls(values, span, 0, 0, width)
        return cls(values, span, span.low, shift, width)


class Table:
    """Columns of whole numbers in a read-only memory. A column that never varies takes no room."""

    def __init__(self, name: str, columns: Mapping[str, Any]) -> None:
        self._fields = {key: _Field.of(column) for key, column in columns.items()}
        (depth,) = {len(field.values) for field in self._fields.values()}
        self.store = Store(name, depth, sum(field.width for field in self._fields.values()))

    def read(self, m: Module, address: Value) -> Row:
        """The row at an address, one cycle later."""
        word = read_port(m, self.store.build(m, self._words()), address) if self.store.width else 0
        row: Row = {}
        start = 0
        for key, (_, span, base, shift, width) in self._fields.items():
            if width:
                bits = word[start : start + width].shift_left(shift)  # type: ignore[index]
                row[key] = named(m, f"{self.store.name}_{key}", bits + base if base else bits, span)
            else:
                row[key] = Const(span.low, shape_of(span))
            start += width
        return row

    def in_turn(self, m: Module, advance: Value) -> tuple[Row, Value]:
        """The current row and whether it is the last. `advance` moves on, and round to the first.

        The row is there from the second cycle after a reset.
        """
        index, at_last = counter(m, f"{self.store.name}_index", self.store.depth, advance)
        return self.read(m, Mux(advance, Mux(at_last, 0, index + 1), index)), at_last

    def _words(self) -> list[int]:
        words, start = np.zeros(self.store.depth, object), 0
        for values, _, base, shift, width in self._fields.values():
            words |= ((values.astype(object) - base) >> shift & (1 << width) - 1) << start
            start += width
        return words.tolist()


class Run(NamedTuple):
    """The slots `first` to `last`, which have the addresses from `address` up."""

    first: int
    last: int
    address: int


def decode(m: Module, bus: Any, runs: Sequence[Run], addresses: int) -> tuple[Value, Value]:
    """Whether the bus carries a slot of one of these runs, and that slot's address."""
    hits = [(bus.slot >= run.first) & (bus.slot <= run.last) for run in runs]
    address = Signal(range(max(addresses, 2)), name="address")
    for hit, run in zip(hits, runs, strict=True):
        with m.If(hit if run is not runs[0] else 1):
            m.d.comb += address.eq(bus.slot + (run.address - run.first))
    return named(m, "wanted", bus.valid & Cat(hits).any()), address


class Buffer:
    """Keeps some slots' values as they pass, in a copy for each of its readers."""

    def __init__(self, slots: Iterable[int], ranges: Sequence[Range]) -> None:
        kept = sorted(set(slots))
        self.span = Range.union(ranges[slot] for slot in kept)
        gaps = sorted((one - other, one, other) for one, other in pairwise(kept) if other > one + 1)
        cuts = sorted(end for gap in gaps[: MOST_RUNS - 1] for end in gap[1:])
        ends = [kept[0], *cuts, kept[-1]]
        self._runs: list[Run] = []
        self.depth = 0
        for first, last in zip(ends[::2], ends[1::2], strict=True):
            self._runs.append(Run(first, last, self.depth))
            self.depth += last - first + 1

    def addresses(self, slots: Any) -> Values:
        firsts, _, addresses = np.array(self._runs).T
        return slots + (addresses - firsts)[np.searchsorted(firsts, slots, "right") - 1]

    def copies(self, count: int) -> list[Store]:
        size = self.depth, self.span.width
        return [Store(f"inputs{at}", *size, writable=True, takes_turns=True) for at in range(count)]

    def read(
        self, m: Module, bus: Any, copies: Sequence[Store], addresses: Sequence[Value]
    ) -> list[Value]:
        """The value at each address, one cycle later."""
        wanted, place = decode(m, bus, self._runs, self.depth)
        words = []
        for copy, address in zip(copies, addresses, strict=True):
            built, written, read = copy.build(m), place, address
            if copy.style == SINGLE_PORT:
                written = read = Signal.like(place, name=f"{copy.name}_address")
                m.d.comb += read.eq(Mux(wanted, place, address))
            write_port(m, built, wanted, written, bus.value)
            word = read_port(m, built, read)
            words.append(word.as_signed() if self.span.signed else word)
        return words

"""The engine for convolutional clauses: line buffers, and a list of literals for each clause."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from hdlgen.circuit import Circuit, PatchClauses, Thresholds
from hdlgen.gateware.base import named
from hdlgen.gateware.folded.engine import Engine, lane_counts, running_until
from hdlgen.gateware.folded.storage import (
    Row,
    Store,
    Table,
    counter,
    flag,
    read_port,
    register,
    write_port,
)

LITERALS_AT_ONCE = (1, 2, 3, 4, 6, 8)


class Pixels(NamedTuple):
    """An image that fills the slots from `first`, with `values` for each pixel.

    `tests` has, for each channel of bits, which of those values it tests and the threshold.
    """

    first: int
    values: int
    tests: Sequence[tuple[int, int]]


def tested_ports(circuit: Circuit, block: PatchClauses) -> Pixels | None:
    """The ports as pixels, if each bit that a clause reads tests its own pixel as the others do."""
    image, read = circuit.encoding.image, block.read_bits()
    if not image or image[:2] != block.image[:2]:
        return None
    tests: dict[int, tuple[int, int]] = {}
    for other, wires in zip(circuit.blocks, circuit.block_wires, strict=True):
        if isinstance(other, Thresholds):
            tests |= dict(zip(wires, zip(other.inputs, other.thresholds, strict=True), strict=True))
    found: list[set[tuple[int, int]]] = [set() for _ in range(block.image[2])]
    for bit in np.flatnonzero(read).tolist():
        pixel, channel = divmod(bit, block.image[2])
        port, threshold = tests.get(block.inputs[bit], (block.inputs[bit], 1))
        found[channel].add((port - pixel * image[2], threshold))
    if any(len(each) > 1 or not 0 <= value < image[2] for each in found for value, _ in each):
        return None
    return Pixels(0, image[2], [min(each, default=(0, 1)) for each in found])


def patch_engines(block: PatchClauses, pixels: Pixels) -> Iterator[Engine]:
    rows = block.image[0] - block.patch[0] + 1
    for ports in LITERALS_AT_ONCE:
        lengths, literals = _literal_table(block, ports)
        for lines in lane_counts(rows):
            yield PatchEngine(block, pixels, lines, ports, lengths, literals)


def _literal_table(block: PatchClauses, ports: int) -> tuple[list[int], Table]:
    """Each clause's literals, `ports` to a word. Repeating a literal fills the last word."""
    lengths = [max(1, -(-len(clause.literals) // ports)) for clause in block.clauses]
    pairs = zip(block.clauses, lengths, strict=True)
    words = np.concatenate([np.resize(c.literals or [0], (length, ports)) for c, length in pairs])
    columns: dict[str, Any] = {}
    for port, literals in enumerate(words.T):
        place = np.unravel_index(literals, (*block.patch, block.image[2], 2))
        names = (f"{name}{port}" for name in ("row", "column", "channel", "negated"))
        columns |= dict(zip(names, place, strict=True))
    return lengths, Table("literals", columns)


class PatchEngine(Engine):
    """In each cycle, tests `ports` literals at every place in `lines` rows of places.

    The pixels slide through a buffer of that many lines, which is stored whenever a line ends. So
    one word holds all that a literal reads. A clause visits only the rows where it may lie.
    """

    def __init__(
        self,
        block: PatchClauses,
        pixels: Pixels,
        lines: int,
        ports: int,
        lengths: Sequence[int],
        literals: Table,
    ) -> None:
        self._block, self._pixels, self._lines, self._literals = block, pixels, lines, literals
        height, width, channels = block.image
        self._rows, self._columns = height - block.patch[0] + 1, width - block.patch[1] + 1
        ends = np.array([(*clause.rows, *clause.columns) for clause in block.clauses]).T
        columns = dict(zip(("top", "bottom", "left", "right"), ends, strict=True))
        columns["last_word"] = np.array(lengths) - 1
        columns["empty"] = np.array([int(not clause.literals) for clause in block.clauses])
        self._clauses, word = Table("clauses", columns), lines * width * channels
        self._copies = [Store(f"lines{at}", height - lines + 1, word, True) for at in range(ports)]
        self.stores = [self._clauses.store, literals.store, *self._copies]
        self._farthest = int((ends[1] - ends[0]).max())
        self.cycles = int(((ends[1] - ends[0]) // lines + 1) @ lengths) + 4
        shifter = lines * self._columns * block.patch[1].bit_length() + word * (channels > 1)
        self.cells = 200 + word + 2 * lines * self._columns + ports * shifter

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        literals, first_row, marks, bounds = self._sequence(m, start)
        planes = self._planes(m, bus, literals, first_row)
        for stage in 1, 2:
            marks = flag(m, f"marks{stage}", marks)
            bounds = {key: register(m, f"{key}{stage}", value) for key, value in bounds.items()}
        matches = []
        for line, plane in enumerate(planes):
            match = Signal(self._columns, name=f"matches{line}", reset_less=True)
            m.d.sync += match.eq(Mux(marks[0], plane, match & plane))
            matches.append(match)
        _, ends_pass, ends_clause = flag(m, "marks3", marks)
        top, bottom, left, right, empty = (register(m, f"{k}3", v) for k, v in bounds.items())
        allowed = (Mux((top <= at) & (bottom >= at), bits, 0) for at, bits in enumerate(matches))
        ones = Const(-1, self._columns)
        inside = named(m, "inside", (ones << left & ~(ones << right << 1))[: self._columns])
        earlier = Signal(name="found_earlier")
        found = named(m, "found", earlier | empty | (reduce(or_, allowed) & inside).any())
        with m.If(ends_pass):
            m.d.sync += earlier.eq(found & ~ends_clause)
        return ends_clause, found

    def _sequence(self, m: Module, start: Value) -> tuple[Row, Value, Value, Row]:
        """Steps through clauses, their rows, and their literals.

        Gives a word of literals and its first row of places, a cycle later; whether the step starts
        a pass, ends one, and ends a clause; and the clause's bounds, with rows counted in the pass.
        """
        running, ends_clause = Signal(name="running"), Signal(name="ends_clause")
        clause, is_last = self._clauses.in_turn(m, ends_clause)
        running_until(m, running, start, ends_clause & is_last)
        first_word = Signal(range(self._literals.store.depth + 1), name="first_word")
        word = Signal(len(clause["last_word"]), name="word")
        rows_done = Signal(range(self._farthest + 2), name="rows_done")
        wanted = named(m, "wanted_row", clause["top"] + rows_done)
        lowest = self._rows - self._lines
        first_row = Signal(range(lowest + 2), name="first_row")
        ends_pass = named(m, "ends_pass", running & (word == clause["last_word"]))
        address = named(m, "literal_address", first_word + word)
        m.d.comb += first_row.eq(Mux(wanted > lowest, lowest, wanted))
        m.d.comb += ends_clause.eq(ends_pass & (wanted + self._lines > clause["bottom"]))
        with m.If(running):
            m.d.sync += word.eq(Mux(ends_pass, 0, word + 1))
        with m.If(ends_clause):
            m.d.sync += [rows_done.eq(0), first_word.eq(Mux(is_last, 0, address + 1))]
        with m.Elif(ends_pass):
            m.d.sync += rows_done.eq(rows_done + self._lines)
        bounds = {key: clause[key] - first_row for key in ("top", "bottom")}
        bounds |= {key: clause[key] for key in ("left", "right", "empty")}
        marks = Cat(word == 0, ends_pass, ends_clause)
        return self._literals.read(m, address), register(m, "first_row1", first_row), marks, bounds

    def _planes(self, m: Module, bus: Any, literals: Row, first_row: Value) -> list[Value]:
        """For each row of places, where all of a word's literals hold, a cycle later."""
        _, width, channels = self._block.image
        written, planes = self._buffer_lines(m, bus), []
        for port, copy in enumerate(self._copies):
            built = copy.build(m)
            write_port(m, built, *written)
            word = read_port(m, built, first_row + literals[f"row{port}"])
            column, channel, negated = (
                register(m, f"{key}{port}", literals[f"{key}{port}"])
                for key in ("column", "channel", "negated")
            )
            own = []
            for line in range(self._lines):
                starts = [(at * self._lines + line) * width for at in range(channels)]
                bits = _select(m, [word[at : at + width] for at in starts], channel)
                shifted = (bits >> column)[: self._columns]
                own.append(named(m, f"plane{port}_{line}", Mux(negated, ~shifted, shifted)))
            planes.append(own)
        return [reduce(and_, each) for each in zip(*planes, strict=True)]

    def _buffer_lines(self, m: Module, bus: Any) -> tuple[Value, Value, Value]:
        """When to store the latest lines, at which address, and their bits by channel and line."""
        (height, width, _), (first, values, tests) = self._block.image, self._pixels
        within = (bus.slot >= first) & (bus.slot < first + height * width * values)
        wanted = named(m, "wanted", bus.valid & within)
        value, ends_pixel = counter(m, "value", values, wanted)
        ends_line = wanted & ends_pixel & counter(m, "pixel", width, wanted & ends_pixel)[1]
        line = counter(m, "line", height, ends_line)[0]
        buffers = []
        for channel, (tested, threshold) in enumerate(tests):
            buffers.append(Signal(self._lines * width, name=f"buffer{channel}", reset_less=True))
            with m.If(wanted & (value == tested)):
                m.d.sync += buffers[-1].eq(Cat(buffers[-1][1:], bus.value >= threshold))
        is_full = flag(m, "is_full", ends_line & (line >= self._lines - 1))
        return is_full, register(m, "top_line", line - (self._lines - 1)), Cat(buffers)


def _select(m: Module, words: Sequence[Value], index: Value) -> Value:
    """`words[index]`, by a tree of multiplexers."""
    for bit in index:
        pairs = (words[at : at + 2] for at in range(0, len(words), 2))
        words = [Mux(bit, pair[1], pair[0]) if len(pair) > 1 else pair[0] for pair in pairs]
    return words[0]

"""The engine for sums of products, and for all that can be written as such a sum.

That is dense and convolutional layers, votes, clauses and thresholds; with a maximum in place of
the sum, pooling too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from hdlgen.circuit import Range
from hdlgen.circuit.arrays import Values, narrowed
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.blocks.arithmetic import sum_range
from hdlgen.circuit.cost import ANDS
from hdlgen.gateware.base import named, shape_of
from hdlgen.gateware.core import component_for
from hdlgen.gateware.folded.engine import Engine, lane_counts, running_until
from hdlgen.gateware.folded.storage import Buffer, Row, Table, counter, flag, register

# With fewer weights than this share of a full matrix, storing the zeros too can't pay.
LEAST_DENSITY = 1 / 8


class Axis(NamedTuple):
    """How a window slides along one side of an image of this `size`.

    `pitch` is the distance between neighbouring pixels' addresses. `offsets` says where each tap
    lies at the first place; outside the image it reads padding.
    """

    size: int
    places: int
    stride: int
    pitch: int
    offsets: Values

    @property
    def is_padded(self) -> bool:
        farthest = self.offsets.max() + (self.places - 1) * self.stride
        return bool(self.offsets.min() < 0 or farthest >= self.size)


@dataclass(frozen=True)
class Sums:
    """Output k is `terms[k]`, a weight for each of some taps, summed with `biases[k]`.

    It is then shifted right, clipped to `limits[k]`, and taken through any `curve`, a block that
    treats all its inputs alike. A tap is an address of the buffer, whose value lies in `spans`.
    With `axes`, the taps slide over an image, padded with `fills`, and each place has every output.
    """

    buffer: Buffer
    taps: Values
    spans: Sequence[Range]
    terms: Sequence[Mapping[int, int]]
    biases: Sequence[int]
    shifts: Sequence[int] | None = None
    limits: Sequence[Range] | None = None
    curve: AnyBlock | None = None
    maximum: bool = False
    axes: tuple[Axis, ...] = ()
    fills: Values | None = None

    @cached_property
    def totals(self) -> list[Range]:
        """The range of each output before the shift."""
        if self.maximum:
            return [Range.union(self.spans)] * len(self.terms)
        pairs = zip(self.terms, self.biases, strict=True)
        return [sum_range(terms.items(), bias, self.spans) for terms, bias in pairs]

    @cached_property
    def settings(self) -> dict[str, Sequence[int]]:
        """A row for each output. A limit that can't be passed is dropped, or made like the rest."""
        shifts = self.shifts or [0] * len(self.terms)
        columns: dict[str, Sequence[int]] = {"bias": self.biases, "shift": shifts}
        for side, key, loosest in ((0, "low", min), (1, "high", max)) if self.limits else ():
            ends = [total[side] >> shift for total, shift in zip(self.totals, shifts, strict=True)]
            own = [limit[side] for limit in self.limits or ()]
            binds = [loosest(end, limit) != limit for end, limit in zip(ends, own, strict=True)]
            if any(binds):
                common = loosest(own)
                columns[key] = [limit if b else common for limit, b in zip(own, binds, strict=True)]
        return columns

    @cached_property
    def clipped(self) -> Range:
        """The range of all the outputs before the curve."""
        shifts = self.settings["shift"]
        shifted = (
            [end >> shift for end in total]
            for total, shift in zip(self.totals, shifts, strict=True)
        )
        limits: Sequence[Range | None] = self.limits or [None] * len(self.terms)
        return Range.spanning(
            limit.clip(end) if limit else end
            for ends, limit in zip(shifted, limits, strict=True)
            for end in ends
        )

    @cached_property
    def entries(self) -> tuple[Values, Values, Values]:
        """The output, tap and weight of every term, by output and then address."""
        owners = np.repeat(np.arange(len(self.terms)), [len(terms) for terms in self.terms])
        taps = np.array([tap for terms in self.terms for tap in terms], np.int64)
        weights = narrowed([weight for terms in self.terms for weight in terms.values()])
        order = np.lexsort((self.taps[taps], owners))
        return owners, taps[order], weights[order]

    def engines(self) -> Iterator[Engine]:
        outputs = Table("outputs", self.settings)
        is_full = len(self.entries[0]) >= LEAST_DENSITY * len(self.terms) * len(self.taps)
        for lanes in lane_counts(len(self.terms)):
            yield SumEngine(self, outputs, *_sparse(self, lanes))
            if is_full and not self.maximum:
                yield SumEngine(self, outputs, *_dense(self, lanes))


def _dense(sums: Sums, lanes: int) -> tuple[Values, Values, Values]:
    """Every group of outputs reads every tap, so that its lanes share one read."""
    owners, taps, values = sums.entries
    order = np.argsort(sums.taps, kind="stable")
    groups, length = -(-len(sums.terms) // lanes), max(len(order), lanes)
    weights = np.zeros((groups, length, lanes), values.dtype)
    weights[owners // lanes, np.argsort(order)[taps], owners % lanes] = values
    read = np.tile(np.pad(order, (0, length - len(order)), "edge"), groups)
    return np.full(groups, length), read[:, None], weights.reshape(-1, lanes)


def _sparse(sums: Sums, lanes: int) -> tuple[Values, Values, Values]:
    """Each lane reads its own output's taps, and its last one again until the group has ended."""
    owners, taps, values = sums.entries
    counts = np.bincount(owners, minlength=-(-len(sums.terms) // lanes) * lanes)
    # A group's outputs leave one a cycle while the next group is summed.
    lengths = np.maximum(counts.reshape(-1, lanes).max(axis=1), lanes)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    at = (lengths.cumsum() - lengths)[owners // lanes] + ranks, owners % lanes
    latest, weights = (np.zeros((lengths.sum(), lanes), kind) for kind in (np.int64, values.dtype))
    latest[at], weights[at] = np.arange(len(owners)), values
    read = np.append(taps, 0)[np.maximum.accumulate(latest)]
    return lengths, read, np.ones_like(weights) if sums.maximum else weights


class SumEngine(Engine):
    """Accumulates a group of outputs at a time, each in a lane that takes one term a cycle.

    `lengths` are the steps of each group. `taps` has a row for each step, with a column for each
    lane or one for all, and `weights` a column for each lane.
    """

    def __init__(
        self, sums: Sums, outputs: Table, lengths: Values, taps: Values, weights: Values
    ) -> None:
        self._sums, self._outputs, self._lanes = sums, outputs, weights.shape[1]
        self._length = int(lengths[0]) if (lengths == lengths[0]).all() else None
        self._total = Range.union([*sums.totals, Range(0, 0)])
        columns = {f"weight{lane}": column for lane, column in enumerate(weights.T)}
        for port, column in enumerate(taps.T):
            columns |= {f"{key}{port}": part for key, part in self._tap_columns(column).items()}
        if self._length is None:
            columns["last"] = np.bincount(lengths.cumsum() - 1)
        self._steps = Table("steps", columns)
        self._copies = sums.buffer.copies(taps.shape[1])
        self._first_addresses = sums.taps[taps[-1]].tolist()
        self._last_group = (len(sums.terms) - 1) % self._lanes + 1
        self.stores = [self._steps.store, outputs.store, *self._copies]
        places = int(np.prod([axis.places for axis in sums.axes]))
        self.cycles = places * len(taps) + 4 + self._last_group + (sums.curve is not None)
        weight_bits = Range(int(weights.min()), int(weights.max())).width
        lane = 2 * weight_bits * sums.buffer.span.width + 4 * self._total.width
        port = 4 * sums.buffer.depth.bit_length()
        curve = sums.curve.cost([sums.clipped], ANDS) if sums.curve else 0
        self.cells = 80 + self._lanes * lane + len(self._copies) * port + int(curve) // 3

    def _tap_columns(self, taps: Values) -> dict[str, Values]:
        sums, addresses = self._sums, self._sums.taps[taps]
        if not sums.axes:
            # Rising addresses are close together, and in a full matrix always one apart.
            return {"move": (addresses - np.roll(addresses, 1)) % sums.buffer.depth}
        padded = {
            f"axis{at}_": axis.offsets[taps] for at, axis in enumerate(sums.axes) if axis.is_padded
        }
        fills = {"fill": sums.fills[taps]} if padded and sums.fills is not None else {}
        return {"offset": addresses, **padded, **fills}

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        running = Signal(name="running")
        step, ends_place = self._steps.in_turn(m, running)
        ends_group = counter(m, "term", self._length, running)[1] if self._length else step["last"]
        fetch = self._slide if self._sums.axes else self._fetch
        words, is_last_place = fetch(m, bus, step, running, running & ends_place)
        running_until(m, running, start, ends_place & is_last_place)
        # Two cycles on, the products are ready.
        marks = Cat(running, running & ends_group, ends_place)
        adds, ends, is_short = flag(m, "marks2", flag(m, "marks1", marks))
        products = []
        for lane in range(self._lanes):
            product = words[lane % len(words)] * register(m, f"weight{lane}", step[f"weight{lane}"])
            shape = min(product.shape(), shape_of(self._total), key=lambda shape: shape.width)
            products.append(register(m, f"product{lane}", product, shape))
        held = self._accumulate(m, products, adds, ends)
        pending = Signal(self._lanes, name="pending")
        full, short = ((1 << count) - 1 for count in (self._lanes, self._last_group))
        m.d.sync += pending.eq(Mux(ends, Mux(is_short, short, full), pending[1:]))
        return self._finish(m, pending[0], held)

    def _fetch(
        self, m: Module, bus: Any, step: Row, running: Value, _: Value
    ) -> tuple[list[Value], Value]:
        buffer, addresses = self._sums.buffer, []
        for port, first in enumerate(self._first_addresses):
            before = Signal(range(max(buffer.depth, 2)), name=f"before{port}", init=first)
            moved = named(m, f"moved{port}", before + step[f"move{port}"])
            addresses.append(Mux(moved >= buffer.depth, moved - buffer.depth, moved))
            with m.If(running):
                m.d.sync += before.eq(addresses[-1])
        return buffer.read(m, bus, self._copies, addresses), Const(1)

    def _slide(
        self, m: Module, bus: Any, step: Row, _: Value, ends_place: Value
    ) -> tuple[list[Value], Value]:
        sums, ports = self._sums, range(len(self._copies))
        column, ends_row = counter(m, "column", sums.axes[1].places, ends_place)
        row, is_last_row = counter(m, "row", sums.axes[0].places, ends_place & ends_row)
        down, across = (axis.stride * axis.pitch for axis in sums.axes)
        corner = Signal(range(max(sums.buffer.depth, 2)), name="corner")
        with m.If(ends_place):
            move = Mux(ends_row, down - across * (sums.axes[1].places - 1), across)
            m.d.sync += corner.eq(Mux(ends_row & is_last_row, 0, corner + move))
        addresses = [corner + step[f"offset{port}"] for port in ports]
        words = sums.buffer.read(m, bus, self._copies, addresses)
        for port in ports:
            outside = []
            for at, (axis, place) in enumerate(zip(sums.axes, (row, column), strict=True)):
                if axis.is_padded:
                    pixel = place * axis.stride + step[f"axis{at}_{port}"]
                    outside.append((pixel < 0) | (pixel >= axis.size))
            if outside:
                fill = register(m, f"fill{port}", step[f"fill{port}"])
                words[port] = Mux(register(m, f"pads{port}", Cat(outside).any()), fill, words[port])
        return words, ends_row & is_last_row

    def _accumulate(self, m: Module, products: list[Value], adds: Value, ends: Value) -> Value:
        """The finished sums, lane after lane. They may wrap, since the bias brings them back."""
        shape, least = shape_of(self._total), self._total.low if self._sums.maximum else 0
        held = [Signal(shape, name=f"held{lane}", reset_less=True) for lane in range(self._lanes)]
        for lane, product in enumerate(products):
            so_far = Signal(shape, name=f"sum{lane}", init=least)
            joined = (
                Mux(product > so_far, product, so_far) if self._sums.maximum else so_far + product
            )
            total = named(m, f"total{lane}", joined, self._total)
            with m.If(adds):
                m.d.sync += so_far.eq(Mux(ends, least, total))
            with m.If(ends):
                m.d.sync += held[lane].eq(total)
            with m.Else():
                m.d.sync += held[lane].eq(held[min(lane + 1, self._lanes - 1)])
        return held[0]

    def _finish(self, m: Module, valid: Value, held: Value) -> tuple[Value, Value]:
        output = self._outputs.in_turn(m, valid)[0]
        total = register(m, "biased", held + output.pop("bias"), shape_of(self._total))
        output = {key: register(m, key, value) for key, value in output.items()}
        valid, value = flag(m, "finished", valid), named(m, "shifted", total >> output["shift"])
        if "low" in output:
            value = named(m, "raised", Mux(value < output["low"], output["low"], value))
        if "high" in output:
            value = Mux(value > output["high"], output["high"], value)
        value = named(m, "clipped", value, self._sums.clipped)
        if self._sums.curve is None:
            return valid, value
        m.submodules.curve = curve = component_for(self._sums.curve, [self._sums.clipped])
        m.d.comb += curve.inputs[0].eq(register(m, "curved", value))
        return flag(m, "is_curved", valid), curve.outputs[0]

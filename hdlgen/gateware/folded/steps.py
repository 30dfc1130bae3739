"""Turn a circuit's blocks into steps, each of which puts its values on the bus in turn."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hdlgen import circuit as ir
from hdlgen.circuit import Circuit, Range
from hdlgen.circuit.arrays import narrowed
from hdlgen.circuit.blocks import AnyBlock, Convolution, MaxPool, PiecewiseLinear, Squares
from hdlgen.circuit.cost import ANDS
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import InputError
from hdlgen.gateware.folded.engine import Engine
from hdlgen.gateware.folded.patches import Pixels, patch_engines, tested_ports
from hdlgen.gateware.folded.plain import ArgmaxEngine, PlainEngine
from hdlgen.gateware.folded.storage import Buffer
from hdlgen.gateware.folded.sums import Axis, Sums
from hdlgen.gateware.folded.trees import flatten, split_counts, tree_engines

# A block that has no folded form stays as logic up to this estimated size.
MOST_PLAIN_ANDS = 200_000
# A decision graph is stored as a tree, unless that makes it this many times larger.
MOST_GROWTH = 16
# A further engine takes about the room of this much memory.
LEAST_SAVED_BITS = 8192
# Beside its threshold, a test of its own takes about this much: its input, and its result.
TEST_BITS = 4

Engines = Callable[[], Iterable[Engine]]
Test = tuple[int, int]


class Step(NamedTuple):
    """Work whose values fill the slots from `first`, and the engines that could do it."""

    name: str
    first: int
    engines: Engines


def fold_steps(circuit: Circuit) -> tuple[list[Step], list[Range]]:
    """The steps, and each slot's range. The ports are the first slots, and the result the last."""
    if circuit.front_end:
        raise InputError("a signal circuit already takes one sample at a time, so it can't fold")
    folder = _Steps(circuit)
    for block, wires in folder.live:
        folder.add_block(block, wires)
    if not folder.steps or folder.slots[circuit.result] != len(folder.ranges) - 1:
        folder.copy("result", [folder.slots[circuit.result]])
    return folder.steps, folder.ranges


class _Steps:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.steps = circuit, list[Step]()
        self.ranges = [port.span for port in circuit.encoding.ports]
        self.slots = {wire: wire for wire in range(len(self.ranges))}
        self.live: list[tuple[AnyBlock, range]] = []
        self._readers = Counter([circuit.result])
        self._pixels: dict[str, Pixels] = {}
        for block, wires in reversed(list(zip(circuit.blocks, circuit.block_wires, strict=True))):
            if any(wire in self._readers for wire in wires):
                self.live.insert(0, (block, wires))
                if isinstance(block, ir.PatchClauses) and (found := tested_ports(circuit, block)):
                    self._pixels[block.name] = found
                else:
                    self._readers.update(block.inputs)
        self._last_sums: Sums | None = None

    def add_block(self, block: AnyBlock, wires: Sequence[int]) -> None:
        name, ranges = block.name, self.ranges
        if isinstance(block, ir.PatchClauses):
            pixels = self._pixels.get(name) or self._copied_bits(block)
            return self._add(name, wires, partial(patch_engines, block, pixels))
        inputs = [self.slots[wire] for wire in block.inputs]
        match block:
            case ir.WeightedSums():
                self._add_sums(name, wires, self._sums(inputs, block.terms, block.biases))
            case ir.Neurons():
                sums = self._sums(inputs, map(enumerate, block.weights), block.biases)
                shifts, limits = [block.shift], [Range(block.low, block.high)]
                sums = replace(sums, shifts=shifts * len(wires), limits=limits * len(wires))
                self._add_sums(name, wires, sums)
            case ir.Clauses():
                self._add_clauses(block, inputs, wires)
            case ir.Thresholds() | ir.Requantise() | PiecewiseLinear() | Squares():
                self._add_each(block, inputs, wires)
            case Convolution() | MaxPool():
                self._add_sums(name, wires, self._sliding(block, inputs))
            case ir.TreeCascade() if _is_treelike(block):
                self._add_trees(block, inputs, wires)
            case ir.Argmax():
                self._add(name, wires, lambda: [ArgmaxEngine(inputs, ranges)])
            case _:
                self._require_small(block)
                self._add(name, wires, lambda: [PlainEngine(block, inputs, ranges)])
        return None

    def copy(self, name: str, slots: Sequence[int]) -> range:
        """Put some values on the bus again, in this order."""
        spans = [self.ranges[slot] for slot in slots]
        return self._add_slots(name, spans, self._same(slots).engines)

    def _add_slots(self, name: str, spans: Sequence[Range], engines: Engines) -> range:
        self.steps.append(Step(name, len(self.ranges), engines))
        self.ranges += spans
        self._last_sums = None
        return range(self.steps[-1].first, len(self.ranges))

    def _add(self, name: str, wires: Sequence[int], engines: Engines) -> None:
        slots = self._add_slots(name, [self.circuit.ranges[wire] for wire in wires], engines)
        self.slots.update(zip(wires, slots, strict=True))

    def _add_sums(self, name: str, wires: Sequence[int], sums: Sums) -> None:
        self._add(name, wires, sums.engines)
        self._last_sums = sums

    def _sums(
        self,
        inputs: Sequence[int],
        rows: Iterable[Iterable[tuple[int, int]]],
        biases: Sequence[int],
    ) -> Sums:
        """From (input, weight) terms. An input that no term reads is not stored."""
        merged: list[Mapping[int, int]] = []
        for row in rows:
            weights: Counter[int] = Counter()
            for index, weight in row:
                weights[inputs[index]] += weight
            merged.append({slot: weight for slot, weight in weights.items() if weight})
        slots = sorted({slot for row in merged for slot in row}) or [0]
        taps, buffer = {slot: tap for tap, slot in enumerate(slots)}, Buffer(slots, self.ranges)
        terms = [{taps[slot]: weight for slot, weight in row.items()} for row in merged]
        spans = [self.ranges[slot] for slot in slots]
        return Sums(buffer, buffer.addresses(np.array(slots)), spans, terms, biases)

    def _same(self, slots: Sequence[int]) -> Sums:
        return self._sums(slots, ([(at, 1)] for at in range(len(slots))), [0] * len(slots))

    def _add_clauses(self, block: ir.Clauses, inputs: Sequence[int], wires: Sequence[int]) -> None:
        """A clause is 1 less the number of its false literals, clipped to a bit."""
        # Lanes wait for the longest clause of their group, so like lengths go together.
        order = sorted(range(len(wires)), key=lambda at: len(block.clauses[at]))
        clauses = [block.clauses[at] for at in order]
        terms = ([(literal >> 1, 1 - 2 * (literal & 1)) for literal in each] for each in clauses)
        biases = [1 - sum(1 - literal % 2 for literal in each) for each in clauses]
        sums = replace(self._sums(inputs, terms, biases), limits=[BIT] * len(wires))
        self._add_sums(block.name, [wires[at] for at in order], sums)

    def _add_each(self, block: AnyBlock, inputs: Sequence[int], wires: Sequence[int]) -> None:
        """A function of one word joins the sums before it, if nothing else reads those."""
        name, sums = block.name, self._last_sums
        is_curve = isinstance(block, PiecewiseLinear | Squares)
        if (
            sums is not None
            and sums.curve is None
            and (is_curve or not (sums.limits or sums.axes))
            and inputs == list(range(self.steps[-1].first, len(self.ranges)))
            and all(self._readers[wire] == 1 for wire in block.inputs)
        ):
            name, first, _ = self.steps.pop()
            del self.ranges[first:]
        else:
            sums = self._same(inputs)
        if isinstance(block, ir.Thresholds):
            pairs = zip(sums.biases, block.thresholds, strict=True)
            biases = [bias + 1 - threshold for bias, threshold in pairs]
            sums = replace(sums, biases=biases, limits=[BIT] * len(wires))
        elif isinstance(block, ir.Requantise):
            sums = replace(sums, shifts=block.shifts, limits=block.limits)
        else:
            sums = replace(sums, curve=block)
        self._add_sums(name, wires, sums)

    def _sliding(self, block: Convolution | MaxPool, slots: Sequence[int]) -> Sums:
        window, buffer = block.window, Buffer(slots, self.ranges)
        channels = window.image[2]
        addresses = buffer.addresses(np.array(slots)).reshape(window.image)
        steps = [np.diff(addresses, axis=axis).ravel() for axis in (0, 1)]
        if any(len(set(step.tolist())) > 1 for step in steps):
            return self._sliding(block, self.copy(f"{block.name}_image", slots))
        *within, channel = np.indices((*window.size, channels)).reshape(3, -1)
        axes = tuple(
            Axis(
                *(window.image[at], window.places[at], window.stride[at], int(steps[at][:1].sum())),
                offsets=within[at] * window.dilation[at] - window.padding[at],
            )
            for at in (0, 1)
        )
        taps = addresses[0, 0, channel] + sum(axis.offsets * axis.pitch for axis in axes)
        spans = [Range.union(self.ranges[s] for s in slots[c::channels]) for c in range(channels)]
        if isinstance(block, MaxPool):
            terms = [dict.fromkeys(range(c, len(taps), channels), 1) for c in range(channels)]
            fills = [span.low for span in spans]
            sums = Sums(buffer, taps, (), terms, [0] * channels, maximum=True)
        else:
            one, clip = block.at_one_place()
            terms, fills = [dict(row) for row in one.terms], list(block.fills)
            sums = Sums(buffer, taps, (), terms, one.biases, clip.shifts, clip.limits)
        if any(window.padding):
            spans = [Range.spanning([*span, fill]) for span, fill in zip(spans, fills, strict=True)]
        return replace(
            sums, spans=[spans[c] for c in channel], axes=axes, fills=narrowed(fills)[channel]
        )

    def _copied_bits(self, block: ir.PatchClauses) -> Pixels:
        first = self.copy(f"{block.name}_image", [self.slots[wire] for wire in block.inputs])[0]
        return Pixels(first, block.image[2], [(at, 1) for at in range(block.image[2])])

    def _add_trees(self, block: ir.TreeCascade, slots: Sequence[int], wires: Sequence[int]) -> None:
        """A step for each size of leaf."""
        tests, owners = self._tests(block, slots), iter(wires)
        buffer = Buffer([slot for slot, _ in tests.values()] or [0], self.ranges)
        tests = {key: (int(buffer.addresses(slot)), at) for key, (slot, at) in tests.items()}
        trees = [(tree, [next(owners) for _ in tree.leaves[0]]) for tree in block.trees]
        for size in sorted({len(own) for _, own in trees} - {0}):
            flat = [flatten(tree, tests) for tree, own in trees if len(own) == size]
            outputs = [wire for _, own in trees if len(own) == size for wire in own]
            self._add(block.name, outputs, partial(tree_engines, flat, buffer))

    def _tests(self, block: ir.TreeCascade, slots: Sequence[int]) -> dict[Test, Test]:
        """The slot and threshold for each test. Wide ones that recur get a step of their own.

        A split then holds the number of a test's bit, which is far shorter than a threshold.
        """
        splits = [split[:2] for tree in block.trees for split in tree.splits]
        tests = {}
        for index, threshold in sorted(set(splits)):
            low, high = self.ranges[slots[index]]
            tests[index, threshold] = slots[index], Range(low, high + 1).clip(threshold)
        wide = sorted(
            test for test in set(tests.values()) if self.ranges[test[0]] != BIT or test[1] != 1
        )
        width = Range.spanning([0, *(threshold for _, threshold in wide)]).width
        saved = len(splits) * (len(slots).bit_length() + width - len(tests).bit_length())
        if not wide or saved < len(wide) * (width + TEST_BITS) + LEAST_SAVED_BITS:
            return tests
        sums = self._same([slot for slot, _ in wide])
        sums = replace(sums, biases=[1 - at for _, at in wide], limits=[BIT] * len(wide))
        bits = self._add_slots(f"{block.name}_tests", [BIT] * len(wide), sums.engines)
        moved = {test: (slot, 1) for test, slot in zip(wide, bits, strict=True)}
        return {key: moved.get(test, test) for key, test in tests.items()}

    def _require_small(self, block: AnyBlock) -> None:
        if (size := round(block.cost(self.circuit.input_ranges(block), ANDS))) > MOST_PLAIN_ANDS:
            raise InputError(
                f"the {type(block).__name__} block {block.name!r} has no folded form, and as plain "
                f"logic it is about {size:,} ANDs, beyond the limit of {MOST_PLAIN_ANDS:,}; "
                "build a smaller model, or leave this one unrolled"
            )


def _is_treelike(block: ir.TreeCascade) -> bool:
    unshared = sum(split_counts(tree)[0] for tree in block.trees if tree.splits)
    return unshared <= MOST_GROWTH * sum(len(tree.splits) for tree in block.trees)

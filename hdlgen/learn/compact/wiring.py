"""From a network whose weights are powers of two to the blocks that compute it."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from hdlgen.circuit import Builder, Circuit, Clauses, Encoding, Output, Requantise, WeightedSums
from hdlgen.learn.binarize import add_tests
from hdlgen.learn.compact.inputs import Bit, Gate, Window
from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.compact.net import SparseNet

# What a nat of loss is worth in accuracy, when the scores' width is chosen.
ACCURACY_A_NAT = 0.15

Kind = TypeVar("Kind")


class Field(NamedTuple):
    """A wire shifted right, and clipped to this many bits."""

    wire: int
    shift: int
    bits: int


class NetBuilder:
    """Adds a network's blocks to a circuit. `words` has each node's wire and its width."""

    def __init__(self, net: SparseNet, encoding: Encoding) -> None:
        self.net, self.builder = net, Builder(encoding)
        self.words: dict[int, tuple[int, int]] = {}
        self.widths = np.ones(net.neurons + len(net.rows.inputs), np.int64)
        np.maximum.at(self.widths, net.links["source"], net.links["bits"])
        self.add_inputs()
        live = np.unique(net.links["target"][net.links["target"] < net.hidden])
        for number, layer in enumerate(np.unique(net.layers[live]), 1):
            self.add_layer(f"layer{number}", live[net.layers[live] == layer])

    def record(self, nodes: Iterable[int], wires: list[int]) -> None:
        for node, wire in zip(nodes, wires, strict=True):
            self.words[node] = wire, int(self.widths[node])

    def needed(self, kind: type[Kind]) -> dict[int, Kind]:
        """The inputs of one kind that a link reads, or a gate behind one, by their node."""
        first, inputs = self.net.neurons, self.net.rows.inputs
        read = set(self.net.read_inputs().tolist())
        for index in reversed(range(len(inputs))):
            if index in read and isinstance(gate := inputs[index], Gate):
                read |= {literal >> 1 for literal in gate.literals}
        return {first + at: item for at in sorted(read) if isinstance(item := inputs[at], kind)}

    def add_inputs(self) -> None:
        self.add_windows(self.needed(Window))
        for equals in (True, False):
            tests = {n: b.test for n, b in self.needed(Bit).items() if b.test.equals == equals}
            self.record(tests, add_tests(self.builder, [*tests.values()]))
        self.add_gates(self.needed(Gate))

    def add_windows(self, windows: dict[int, Window]) -> None:
        wires = {node: window.port for node, window in windows.items()}
        moved = [node for node, window in windows.items() if window.offset]
        sums = WeightedSums.dense(np.eye(len(moved)), [-windows[node].offset for node in moved])
        shifted = self.builder.add("windows", sums, [wires[node] for node in moved])
        wires.update(zip(moved, shifted, strict=True))
        fields = [
            Field(wires[node], window.width - self.widths[node], self.widths[node])
            for node, window in windows.items()
        ]
        self.record(windows, self.add_fields("inputs", fields))

    def add_gates(self, gates: dict[int, Gate]) -> None:
        """A block for each depth of gate."""
        while gates:
            ready, clauses, wires = [], [], list[int]()
            for node, gate in gates.items():
                sources = [self.net.neurons + (literal >> 1) for literal in gate.literals]
                if all(source in self.words for source in sources):
                    ready.append(node)
                    first, second = (2 * len(wires) + (literal & 1) for literal in gate.literals)
                    clauses.append((first, second + 2))
                    wires += [self.words[source][0] for source in sources]
            self.record(ready, self.builder.add("gates", Clauses(tuple(clauses)), wires))
            gates = {node: gate for node, gate in gates.items() if node not in self.words}

    def add_fields(self, name: str, fields: list[Field]) -> list[int]:
        """A wire for each field: its own, if the shift and the clip would change nothing."""

        def changes(field: Field) -> bool:
            low, high = self.builder.ranges[field.wire]
            return field.shift > 0 or low < 0 or high >= 1 << int(field.bits)

        changed = [field for field in dict.fromkeys(fields) if changes(field)]
        highs = tuple((1 << int(field.bits)) - 1 for field in changed)
        block = Requantise(tuple(field.shift for field in changed), (0,) * len(changed), highs)
        wires = self.builder.add(name, block, [field.wire for field in changed])
        made = dict(zip(changed, wires, strict=True))
        return [made.get(field, field.wire) for field in fields]

    def add_sums(self, name: str, nodes: Array, units: Array, biases: Array) -> list[int]:
        """Each node's sum, counted in its own unit."""
        links = self.net.links[np.isin(self.net.links["target"], nodes)]
        read = [(*self.words[link["source"]], int(link["bits"])) for link in links]
        fields = [Field(wire, width - bits, bits) for wire, width, bits in read]
        taps = self.add_fields(f"{name}_taps", fields)
        wires, places = np.unique(taps, return_inverse=True)
        terms = []
        for node, unit in zip(nodes, units, strict=True):
            own = links["target"] == node
            weights = np.round(_steps(links[own]) / unit).astype(np.int64)
            terms.append(tuple(zip(places[own], weights, strict=True)))
        sums = WeightedSums(tuple(terms), tuple(np.floor(biases / units).astype(np.int64)))
        return self.builder.add(f"{name}_sums", sums, wires)

    def finest_steps(self) -> Array:
        finest = np.full(self.net.neurons, np.inf)
        np.minimum.at(finest, self.net.links["target"], np.abs(_steps(self.net.links)))
        return finest

    def biases(self) -> Array:
        links = self.net.links
        centring = links["weight"] * links["centre"]
        return self.net.biases - np.bincount(links["target"], centring, self.net.neurons)

    def add_layer(self, name: str, nodes: Array) -> None:
        widths = self.widths[nodes]
        units = np.minimum(self.finest_steps()[nodes], 0.5**widths)
        sums = self.add_sums(name, nodes, units, self.biases()[nodes])
        shifts = np.round(np.log2(0.5**widths / units)).astype(np.int64)
        self.record(nodes, self.add_fields(name, list(map(Field, sums, shifts, widths))))

    def finish(self, scores: Array, penalty: float, output: Output) -> Circuit:
        """Add the decision. `scores` are the network's own on every row, in nats."""
        net, builder = self.net, self.builder
        nodes = np.arange(net.hidden, net.neurons)
        unit, biases = self.finest_steps()[nodes].min(), self.biases()[nodes]
        if not len(net.links):
            return builder.finish("compact", builder.constant(int(biases.argmax())), output)
        if len(nodes) == 2:
            # Rounding the bias up leaves a whole-number sum above zero exactly when it was.
            wires = self.add_sums("score", nodes[1:], np.array([unit]), np.diff(biases) + unit)
            return builder.finish("compact", builder.decide(wires), output)
        # The biases are rounded to the unit, so it must be fine beside the classes' differences.
        while unit > np.clip(scores.std(axis=0).mean() / 8, 0.01, 0.25):
            unit /= 2
        whole = np.round(biases / unit)
        sums = np.round((scores - biases[:, None]) / unit) + whole[:, None]
        floor, shift, bits = _score_window(net, sums, penalty)
        wires = self.add_sums(
            "score", nodes, np.full(len(nodes), unit), (whole + 0.5 - floor) * unit
        )
        wires = self.add_fields("scores", [Field(wire, shift, bits) for wire in wires])
        # These cost nothing, and give a recall floor a bias to move for each class.
        offsets = WeightedSums.dense(np.eye(len(nodes)), np.zeros(len(nodes)))
        wires = builder.add("offsets", offsets, wires)
        return builder.finish("compact", builder.decide(wires), output)


def _steps(links: Array) -> Array:
    """What one code of each link's source adds to its target."""
    return links["weight"] * 0.5 ** links["bits"]


def _score_window(net: SparseNet, scores: Array, penalty: float) -> tuple[int, int, int]:
    """The floor, shift and width of the scores that the argmax reads; each bit is costly there."""
    scores = np.ascontiguousarray(scores[:, :16384], np.int64)
    classes, rows = scores.shape
    earnings = net.rows.labels[:, :rows] * net.rows.weights[:rows] / rows
    bit_cost = net.costs.comparator + net.costs.multiplexer
    bit_penalty = ACCURACY_A_NAT * penalty * bit_cost * (classes - 1)
    best = np.quantile(scores.max(axis=0), [0.001, 0.005, 0.02])
    options = []
    rank = np.arange(classes)[::-1, None]  # a maximum is quicker than an argmax down columns
    for lowest in np.unique(best.astype(np.int64)).tolist():
        whole = max(int(scores.max() - lowest).bit_length(), 1)
        for bits, clipped in product(range(1, 9), (-1, 0, 1, 2)):
            if (shift := whole - clipped - bits) >= 0:
                floor = lowest - (1 << shift)  # so that a low winner still beats those clipped to 0
                codes = np.clip(scores - floor >> shift, 0, (1 << bits) - 1)
                winners = classes - 1 - (codes * classes + rank).max(axis=0) % classes
                earned = earnings[winners, np.arange(rows)].sum()
                options.append((bit_penalty * bits - earned, bits, floor, shift))
    _, bits, floor, shift = min(options)
    return floor, shift, bits

"""From a network whose weights are powers of two to the blocks that compute it."""

from collections.abc import Iterable

import numpy as np

from hdlgen.circuit import (
    Builder,
    Circuit,
    Clauses,
    Encoding,
    Members,
    Output,
    Range,
    Requantise,
    Thresholds,
    WeightedSums,
)
from hdlgen.circuit.costs import COMPARATOR, MULTIPLEXER
from hdlgen.learn.compact.inputs import Category, Gate, Test, Window
from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.compact.net import Net

# What a nat of loss is worth in accuracy, when the scores' width is chosen.
ACCURACY_A_NAT = 0.15


class Wiring:
    """Adds a network's blocks to a circuit. `words` has each node's wire and its width."""

    def __init__(self, net: Net, encoding: Encoding) -> None:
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

    def add_inputs(self) -> None:
        first, inputs = self.net.neurons, self.net.rows.inputs
        needed = set(self.net.read_inputs().tolist())
        for index in reversed(range(len(inputs))):
            if index in needed and isinstance(gate := inputs[index], Gate):
                needed |= {literal >> 1 for literal in gate.literals}
        items = {first + index: inputs[index] for index in sorted(needed)}
        self.add_windows({node: item for node, item in items.items() if isinstance(item, Window)})
        tests = {node: item for node, item in items.items() if isinstance(item, Category)}
        members = Members(tuple((item.code,) for item in tests.values()))
        self.record(
            tests, self.builder.add("categories", members, [t.port for t in tests.values()])
        )
        limits = {node: item for node, item in items.items() if isinstance(item, Test)}
        block = Thresholds(tuple(item.threshold for item in limits.values()))
        self.record(limits, self.builder.add("tests", block, [t.port for t in limits.values()]))
        self.add_gates({node: item for node, item in items.items() if isinstance(item, Gate)})

    def add_windows(self, windows: dict[int, Window]) -> None:
        moved = {node: window for node, window in windows.items() if window.offset}
        terms = tuple(((index, 1),) for index in range(len(moved)))
        sums = WeightedSums(terms, tuple(-window.offset for window in moved.values()))
        wires = {node: window.port for node, window in windows.items()}
        wires.update(
            zip(moved, self.builder.add("windows", sums, map(wires.get, moved)), strict=True)
        )
        shifts = {node: window.width - self.widths[node] for node, window in windows.items()}
        self.record(
            windows,
            self.top_bits("inputs", [(wires[n], shifts[n], self.widths[n]) for n in windows]),
        )

    def add_gates(self, waiting: dict[int, Gate]) -> None:
        while waiting:
            sources = {
                n: [self.net.neurons + (item >> 1) for item in g.literals]
                for n, g in waiting.items()
            }
            ready = [node for node in waiting if all(item in self.words for item in sources[node])]
            gates = [waiting.pop(node) for node in ready]
            clauses = tuple(
                tuple(
                    4 * at + 2 * side + (literal & 1) for side, literal in enumerate(gate.literals)
                )
                for at, gate in enumerate(gates)
            )
            wires = [self.words[source][0] for node in ready for source in sources[node]]
            self.record(ready, self.builder.add("gates", Clauses(clauses), wires))

    def top_bits(self, name: str, wanted: list[tuple[int, int, int]]) -> list[int]:
        """Each (wire, shift, bits) shifted and clipped, or the wire itself if that is no change."""
        changed = [
            (wire, shift, bits)
            for wire, shift, bits in dict.fromkeys(wanted)
            if shift
            or Range.union([self.builder.ranges[wire], Range.of_width(bits)])
            != Range.of_width(bits)
        ]
        shifts, highs = (
            tuple(item[1] for item in changed),
            tuple((1 << int(item[2])) - 1 for item in changed),
        )
        block = Requantise(shifts, (0,) * len(changed), highs)
        made = dict(
            zip(changed, self.builder.add(name, block, [item[0] for item in changed]), strict=True)
        )
        return [made.get(item, item[0]) for item in wanted]

    def add_sums(self, name: str, nodes: Array, units: Array, biases: Array) -> list[int]:
        """Each node's sum, counted in its own unit."""
        links = self.net.links[np.isin(self.net.links["target"], nodes)]
        read = [(*self.words[link["source"]], int(link["bits"])) for link in links]
        taps = self.top_bits(
            f"{name}_taps", [(wire, width - bits, bits) for wire, width, bits in read]
        )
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
        return self.net.biases - np.bincount(
            links["target"], links["weight"] * links["centre"], self.net.neurons
        )

    def add_layer(self, name: str, nodes: Array) -> None:
        widths = self.widths[nodes]
        units = np.minimum(self.finest_steps()[nodes], 0.5**widths)
        sums = self.add_sums(name, nodes, units, self.biases()[nodes])
        shifts = np.round(np.log2(0.5**widths / units)).astype(np.int64)
        self.record(nodes, self.top_bits(name, list(zip(sums, shifts, widths, strict=True))))

    def finish(self, scores: Array, price: float, output: Output) -> Circuit:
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
        floor, shift, bits = _score_window(net, scores / unit, price)
        wires = self.add_sums(
            "score", nodes, np.full(len(nodes), unit), biases + (0.5 - floor) * unit
        )
        wires = self.top_bits("scores", [(wire, shift, bits) for wire in wires])
        # These cost nothing, and give --min-recall a bias to move for each class.
        offsets = WeightedSums.dense(np.eye(len(nodes)), np.zeros(len(nodes)))
        return builder.finish(
            "compact", builder.decide(builder.add("offsets", offsets, wires)), output
        )


def _steps(links: Array) -> Array:
    """What one code of each link's source adds to its target."""
    return links["weight"] * 0.5 ** links["bits"]


def _score_window(net: Net, scores: Array, price: float) -> tuple[int, int, int]:
    """The floor, shift and width of the scores that the argmax reads; each bit is dear there."""
    scores = np.ascontiguousarray(np.round(scores[:, :16384]).astype(np.int64))
    classes, rows = scores.shape
    earnings = net.rows.goals[:, :rows] * net.rows.weights[:rows] / rows
    bit_price = ACCURACY_A_NAT * price * (COMPARATOR + MULTIPLEXER) * (classes - 1)
    best = np.quantile(scores.max(axis=0), [0.001, 0.005, 0.02])
    options = []
    rank = np.arange(classes)[::-1, None]
    for floor in np.unique(best.astype(np.int64)):
        whole = int(scores.max() - floor).bit_length()
        for top in range(max(whole - 2, 1), whole + 1) or [1]:
            for bits in range(1, min(top, 8) + 1):
                codes = np.clip(scores - floor >> top - bits, 0, (1 << bits) - 1)
                winners = classes - 1 - (codes * classes + rank).max(axis=0) % classes
                earned = earnings[winners, np.arange(rows)].sum()
                options.append((bit_price * bits - earned, int(floor), top - bits, bits))
    return min(options)[1:]

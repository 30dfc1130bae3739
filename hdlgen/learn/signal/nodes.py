"""The graph of all candidate front ends, in which equal parts are one node, paid for once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hdlgen.circuit import BitFields, Encoding, FrontEndBuilder, Range, Thresholds, WeightedSums
from hdlgen.circuit.blocks.streaming import Register
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.front_end import FrontBlock
from hdlgen.learn.signal.kernels import Array

CACHED_BYTES = 300_000_000
SAMPLED = 4096


@dataclass(eq=False, slots=True)
class Node:
    """A wire: output `output` of a chain of blocks, the first of which reads `inputs`.

    `compute` gives its values in many windows at once, from those of `reads`, and only at every
    `stride`th sample. `needs` has the price of each part behind it. In the user's units its value
    is `offset + unit * code`.
    """

    name: str
    span: Range
    compute: Callable[..., Array]
    blocks: tuple[FrontBlock, ...] = ()
    inputs: tuple["Node", ...] = ()
    reads: tuple["Node", ...] = ()
    output: int = 0
    stride: int = 1
    unit: float = 1.0
    offset: float = 0.0
    needs: dict[Hashable, float] = field(default_factory=dict)

    def value(self, code: int) -> float:
        return self.offset + self.unit * code


def price(nodes: Iterable[Node]) -> float:
    """The estimated size of these nodes and all that is behind them."""
    return sum({part: cost for node in nodes for part, cost in node.needs.items()}.values())


class Graph:
    """Makes nodes, each only once, and turns them into a front end."""

    def __init__(self, channels: Encoding, costs: CostModel) -> None:
        self.encoding, self.costs = channels, costs
        self.timer: Node | None = None
        self.channels = [
            Node(port.name, port.span, np.asarray, unit=scale.step, offset=scale.offset)  # type: ignore[union-attr]
            for port, scale in zip(channels.ports, channels.columns, strict=True)
        ]
        self._parts: dict[Hashable, int] = {}
        self._nodes: dict[Hashable, Node] = {}

    def node(
        self,
        name: str,
        blocks: Sequence[FrontBlock],
        inputs: Sequence[Node],
        compute: Callable[..., Array],
        **traits: Any,
    ) -> Node:
        """A node that has its first input's stride and units, unless `traits` says otherwise."""
        chain, sources = tuple(blocks), tuple(inputs)
        part = self._parts.setdefault((chain, sources, traits.get("stride")), len(self._parts))
        if known := self._nodes.get(
            key := (part, output := traits.get("output", 0), traits.get("offset"))
        ):
            return known
        needs: dict[Hashable, float] = {}
        for source in inputs:
            needs |= source.needs
        spans, needs[part] = [source.span for source in inputs], 0
        for block in blocks:
            needs[part] += self._cost(block, spans)
            spans = block.ranges(spans)
            if isinstance(block, Register) and block.during:
                needs[block.during] = self._decoding_cost(block.during)
        defaults: dict[str, Any] = {"reads": sources}
        if inputs:
            defaults |= {trait: getattr(inputs[0], trait) for trait in ("stride", "unit", "offset")}
        made = self._nodes[key] = Node(
            name, spans[output], compute, chain, sources, needs=needs, **defaults | traits
        )
        return made

    def tick(self, stride: int) -> Node:
        """1 at the last of every `stride` samples. No values are computed from it."""
        assert self.timer
        blocks: list[FrontBlock] = [
            BitFields((0,), (stride.bit_length() - 1,)),
            Thresholds((stride - 1,)),
        ]
        return self.node(f"every_{stride}", blocks, [self.timer], np.asarray)

    def _cost(self, block: FrontBlock, spans: Sequence[Range]) -> float:
        if isinstance(block, WeightedSums) and len(spans) == 1 and (bias := block.biases[0]):
            carries = spans[0].width - (bias & -bias).bit_length()
            return self.costs.half_adder * max(0, carries - 1)
        return block.cost(spans, self.costs)

    def _decoding_cost(self, during: tuple[int, int]) -> float:
        assert self.timer
        ends = [end for end in during if 0 < end <= self.timer.span.high]
        tests = sum(self.costs.threshold(self.timer.span, end) + self.costs.gate for end in ends)
        return min(tests, self.costs.gate * self.timer.span.width) if ends else 0


class Wiring:
    """Adds nodes to a front end, the timer first."""

    def __init__(self, graph: Graph) -> None:
        assert graph.timer
        self.front, self._graph = FrontEndBuilder(graph.encoding), graph
        self._wires = {node: wire for wire, node in enumerate(graph.channels)}
        self.wire(graph.timer)

    def wire(self, node: Node) -> int:
        if node not in self._wires:
            wires = [self.wire(source) for source in node.inputs]
            for block in node.blocks:
                if isinstance(block, Register) and node.stride > 1 and len(wires) == 1:
                    wires.append(self.wire(self._graph.tick(node.stride)))
                wires = self.front.add(node.name, block, wires)
            self._wires[node] = wires[node.output]
        return self._wires[node]


class Values:
    """The values of nodes in some windows, given as (windows, samples, channels).

    A stream's array has a row for each sample and a column for each window, so that every step
    is one vector operation. The most recently used are kept.
    """

    def __init__(self, graph: Graph, windows: Array) -> None:
        self._given = {
            node: np.ascontiguousarray(windows[..., index].T, _type_for(node.span))
            for index, node in enumerate(graph.channels)
        }
        self._cached: OrderedDict[Node, Array] = OrderedDict()
        self._samples: dict[Node, Array] = {}
        self._bytes = 0

    def give(self, node: Node, values: Array) -> None:
        """Set the values of a node that can't be computed from the windows."""
        self._given[node] = values

    def __call__(self, node: Node) -> Array:
        if node in self._given:
            return self._given[node]
        if node in self._cached:
            self._cached.move_to_end(node)
            return self._cached[node]
        found = self._cached[node] = node.compute(*map(self, node.reads))
        self._bytes += found.nbytes
        while self._bytes > CACHED_BYTES:
            self._bytes -= self._cached.popitem(last=False)[1].nbytes
        return found

    def sample(self, node: Node) -> Array:
        """Some of a node's values, in order, from which to read quantiles."""
        if node in self._samples:
            return self._samples[node]
        values = self(node)
        if values.ndim == 1:
            return np.sort(values[:: 1 + len(values) // 1024])
        # Steps of the golden ratio spread over both the samples and the windows.
        places = (np.arange(SAMPLED) * 0.6180339887498949 % 1 * values.size).astype(np.int64)
        return self._samples.setdefault(node, np.sort(values.reshape(-1)[places]))


def _type_for(span: Range) -> type[np.signedinteger[Any]]:
    return np.int16 if span.width < 14 else np.int32 if span.width < 30 else np.int64

"""A network as blocks of whole numbers. Scaling is folded into the weights that follow it."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import sparse

from hdlgen.circuit import Circuit, ClassOutput, Codes, MaxPool, Members, Output, Window
from hdlgen.importers.ensemble import Ints
from hdlgen.importers.features import Floats
from hdlgen.importers.layer_builder import LayerBuilder, Precision
from hdlgen.importers.lower_features import FeatureWires
from hdlgen.importers.lower_trees import Leaves, add_sums, add_trees
from hdlgen.importers.model import Model
from hdlgen.importers.network import Convolved, Inputs, Network, Pooled, Trees, Units, Winner
from hdlgen.importers.ports import Ports
from hdlgen.importers.rounding import Forms, Pixels, Seen
from hdlgen.importers.tensors import Node, Tensor
from hdlgen.importers.tree_tests import Comparison, PortTests, Test, tests_of

# This many probes show how far each value swings, which sets its step and never limits it.
MEASURED_ROWS = 4096
ROWS_AT_ONCE = 8192


class Measures(NamedTuple):
    """A node's values on the probes."""

    inputs: Seen
    sums: Seen
    outputs: Seen


class NetworkLowering:
    """Circuits for a network at any precision. `probes` are the rows that it is judged on."""

    def __init__(
        self, model: Model, output: Output, ports: Callable[[int], Ports], probes: pd.DataFrame
    ) -> None:
        assert isinstance(model.core, Network)
        self.model, self.network, self.output, self.probes = model, model.core, output, probes
        kinds = {type(node) for node in self.network.nodes}
        self.quantities = (
            *["leaves"] * (Trees in kinds),
            "weights",
            *["activations"] * any(map(_has_words, self.network.nodes)),
        )
        self.sample = probes[:: math.ceil(len(probes) / MEASURED_ROWS)]
        self.measures, self.shares = _measured(self.network, model.inputs(model.cells(self.sample)))
        self.wires = lru_cache(maxsize=8)(lambda bits: FeatureWires(ports(bits), model.features))
        self.codes = lru_cache(maxsize=4)(self._codes)
        self.port_tests = cache(self._port_tests)
        self.loose_fills: list[str] = []

    def predict(self, precision: Precision, rows: tuple[int, ...] | None = None) -> NDArray[Any]:
        """What the circuit gives for some of the probes, or for all."""
        circuit = self.circuit(precision)
        if rows is None:
            starts = range(0, len(self.probes), ROWS_AT_ONCE)
            chunks = (circuit.encoding.encode(self.probes[at : at + ROWS_AT_ONCE]) for at in starts)
            codes = np.concatenate(list(map(circuit.evaluate, chunks)))
        else:
            codes = circuit.evaluate(self.codes(precision["inputs"], rows))
        return codes if isinstance(self.output, ClassOutput) else circuit.output.decode(codes)

    def circuit(self, precision: Precision) -> Circuit:
        assembly, scores, output = _Assembly(self, precision), self.network.output, self.output
        if isinstance(output, ClassOutput):
            result = assembly.decision(scores, self.model.tie)
        else:
            forms = assembly.forms(scores)
            sums = assembly.rounded(forms, alike=True)
            (result,) = assembly.builder.add("scores", sums.block(np.zeros(1)), forms.wires)
            unit = float(sums.units[0])
            output = replace(output, scale=unit, offset=float(sums.biases[0] * unit))
        self.loose_fills = list(dict.fromkeys(assembly.loose_fills))
        return assembly.builder.finish("conversion", result, output)

    def _codes(self, bits: int, rows: tuple[int, ...] | None) -> Codes:
        table = self.sample if rows is None else self.probes.iloc[list(rows)]
        return self.wires(bits).encoding.encode(table)

    def _port_tests(self, node: Trees, bits: int) -> PortTests:
        tests = {test for tree in node.ensemble.trees for test in tests_of(tree).values()}
        own = {test for test in tests if node.features[test.feature].mixture is None}
        return PortTests(node.features, self.wires(bits).ports, own)


def _has_words(node: Node) -> bool:
    if isinstance(node, Trees):
        return any(feature.mixture is not None for feature in node.features)
    return isinstance(node, Units | Convolved | Pooled)


def _measured(
    network: Network, inputs: Floats
) -> tuple[dict[Node, Measures], dict[Node, list[Floats]]]:
    """Each node's values, and each leaf's share of the rows."""
    measures: dict[Node, Measures] = {}
    reached: dict[Node, list[Floats]] = {}
    for done, visits in enumerate(network.visits(inputs), 1):
        for node, *values in visits:
            new = Measures(*map(Seen.of, values))
            pairs = zip(measures.get(node, new), new, strict=True)
            measures[node] = Measures(*(old.with_chunk(seen, 1 / done) for old, seen in pairs))
            if isinstance(node, Trees):
                rows, trees = np.ascontiguousarray(values[0].T), node.ensemble.trees
                shares = reached.setdefault(node, [np.zeros(len(tree.left)) for tree in trees])
                for tree, share in zip(trees, shares, strict=True):
                    share += np.bincount(tree.reach(rows), minlength=len(share)) / len(inputs)
    return measures, reached


class _Assembly(LayerBuilder):
    """One circuit. A node is lowered when its outputs are first asked for."""

    def __init__(self, lowering: NetworkLowering, precision: Precision) -> None:
        self.lowering, self.wires = lowering, lowering.wires(precision["inputs"])
        super().__init__(self.wires.encoding, precision)
        self.lowered: dict[Node, Forms] = {}
        self.loose_fills = list(self.wires.loose_fills)

    def forms(self, tensor: Tensor) -> Forms:
        for node in tensor.terms:
            if node not in self.lowered:
                self.lowered[node] = self.lower(node, self.lowering.measures[node])
        parts = [(matrix, self.lowered[node]) for node, matrix in tensor.terms.items()]
        return Forms.total(parts, tensor.constants.ravel())

    def lower(self, node: Node, seen: Measures) -> Forms:
        match node:
            case Inputs():
                return self.inputs(node)
            case Convolved():
                pixels = self.image(node.inputs, node.window, seen.inputs, any(node.window.padding))
                return self.convolution(pixels, node, seen.sums, seen.outputs)
            case Pooled():
                pixels = self.image(node.inputs, node.window, seen.inputs, rising=True)
                wires = self.builder.add("pool", MaxPool(node.window), pixels.wires.ravel())
                return self.words(wires, seen.outputs, pixels.gains[:, 0], pixels.offsets)
            case Winner():
                decision, classes = self.decision(node.inputs, node.tie), range(node.size)
                block = Members(tuple((index,) for index in classes))
                wires = self.builder.add("votes", block, [decision] * node.size)
                return self.words(wires, seen.outputs, np.ones(1))
            case Trees():
                leaves, wires = self.trees(node)
                wires = add_sums(self.builder, node.ensemble, wires, np.zeros(node.size, np.int64))
                return self.words(wires, seen.outputs, np.array([1 / leaves.scale]), leaves.offsets)
        return self.units(self.forms(node.inputs), node.function, node.image, *seen[1:])

    def inputs(self, node: Inputs) -> Forms:
        before = len(self.builder.ranges)
        forms = self.wires.forms(self.builder, node.features, self.precision["weights"])
        entries = [(row, *term) for row, form in enumerate(forms) for term in form.terms.items()]
        rows, read, weights = zip(*entries, strict=True)
        wires, columns = np.unique(read, return_inverse=True)
        codes = self.lowering.codes(self.precision["inputs"], None)
        traced = self.builder.trace(codes) if len(self.builder.ranges) > before else codes.T
        self.note(wires, Seen.of(np.array([traced[wire] for wire in wires])))
        matrix = sparse.csr_array((weights, (rows, columns)))
        return Forms(wires, matrix, np.array([form.constant for form in forms]))

    def image(
        self, tensor: Tensor, window: Window, seen: Seen, padded: bool = False, rising: bool = False
    ) -> Pixels:
        """One wire for each entry, worked out first unless the wires that are there will do."""
        forms, channels = self.forms(tensor), window.image[2]
        if (pixels := forms.pixels(channels)) and pixels.gains.shape[1] == 1:
            gains, fills = pixels.gains[:, 0], pixels.offsets / pixels.gains[:, 0]
            low, _, high = seen.by_channel(channels)
            # Padding needs a code for zero, as near to it as a new word would be.
            errors = np.abs((fills - fills.round()) * gains)
            is_near = errors <= (high - low) * 0.5 ** self.precision["activations"]
            if (is_near.all() or not padded) and ((gains > 0).all() or not rising):
                return pixels
        pixels = self.units(forms, None, window.image, seen, seen).pixels(channels)
        assert pixels
        return pixels

    def decision(self, scores: Tensor, tie: int) -> int:
        """The wire with the index of the class that these scores give."""
        node = scores.only_node
        if isinstance(node, Trees) and scores.is_all_of(node):
            leaves, wires = self.trees(node)
            biases = leaves.class_biases(tie)
            return self.builder.decide(add_sums(self.builder, node.ensemble, wires, biases))
        forms = self.forms(scores.mapped([[-1, 1]]) if scores.size == 2 else scores)
        sums = self.rounded(forms, alike=True)
        block = sums.block(sums.class_biases(tie))
        return self.builder.decide(self.builder.add("scores", block, forms.wires))

    def trees(self, node: Trees) -> tuple[Leaves, list[int]]:
        tests = self.lowering.port_tests(node, self.precision["inputs"])
        self.loose_fills += tests.loose_fills
        comparisons = tests.added(self.builder) | self.mixture_tests(node)
        leaves = Leaves.of(node.ensemble, self.precision["leaves"], self.lowering.shares[node])
        return leaves, add_trees(self.builder, node.ensemble, comparisons, leaves.values)

    def mixture_tests(self, node: Trees) -> dict[Test, Comparison]:
        """The tests of features that are sums, such as principal components."""
        asked = (test for tree in node.ensemble.trees for test in tests_of(tree).values())
        tests = [test for test in asked if node.features[test.feature].mixture is not None]
        if not tests:
            return {}
        read: Ints = np.unique([test.feature for test in tests])
        seen = self.lowering.measures[node].inputs.take(read)
        words = self.units(self.forms(node.inputs.take(read)), None, None, seen, seen)
        steps = words.matrix.diagonal()
        return {
            test: Comparison(int(words.wires[at]), math.floor(threshold / steps[at]) + 1, False)
            for test, at in zip(
                tests, np.searchsorted(read, [t.feature for t in tests]), strict=True
            )
            for threshold in [min(max(test.threshold, -1e30), 1e30)]
        }

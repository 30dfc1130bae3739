"""What the three routes share: the ports, the arithmetic layers and the final decision."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np
import pandas as pd

from hdlgen.circuit import (
    BitFields,
    Builder,
    CategoryColumn,
    Circuit,
    ClassOutput,
    Codes,
    Column,
    Encoding,
    Members,
    Neurons,
    NumberColumn,
    ValueOutput,
    WeightedSums,
)
from hdlgen.circuit.arrays import int_rows, ints
from hdlgen.circuit.graph import trace_blocks
from hdlgen.circuit.network import Feature, Floats, Network
from hdlgen.data.encoders import fit_encoding, number_column_over
from hdlgen.learn.api import Learned, Reference, Within
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.progress import track

# Adds one neuron's logic: (builder, name, input wires, their codes, the codes to learn) -> wire.
NeuronLearner = Callable[[Builder, str, Sequence[int], Codes, Codes], int]


class Translation:
    """A circuit that grows from a network layer by layer. `wires` is the newest layer."""

    def __init__(self, network: Network, rows: pd.DataFrame, scheme: Scheme) -> None:
        self.network, self.rows, self.scheme = network, rows, scheme
        self.builder = Builder(_encoding(network, rows, scheme))
        self.port_codes = self.builder.encoding.encode(rows)
        self.wires = list(_feature_wires(self.builder, network.features, scheme))
        self.done = 0

    def codes(self) -> Codes:
        """What the newest layer really gives, with a row for each table row."""
        values = trace_blocks(self.builder.blocks, self.port_codes)
        return np.column_stack([values[wire] for wire in self.wires]).astype(np.int64)

    def add_arithmetic(self, weights: Floats, biases: Floats) -> None:
        scheme, last = self.scheme, self.done == len(self.network.hidden)
        neurons = Neurons(
            weights=int_rows(scheme.quantise(weights)),
            biases=tuple(bias << scheme.fraction for bias in ints(scheme.quantise(biases))),
            shift=scheme.fraction,
            low=scheme.codes.low if last else 0,
            high=scheme.codes.high,
        )
        self.done += 1
        self.wires = self.builder.add(f"layer{self.done}", neurons, self.wires)

    def add_learned(self, learner: NeuronLearner, last_layer: str) -> None:
        """Learn each neuron's quantised activation from the float network's layer before it."""
        activations = self.network.activations(self.network.inputs(self.rows))
        before = self.codes()
        for layer in activations if last_layer == "learned" else activations[:-1]:
            self.done += 1
            after, wires = self.scheme.quantise(layer), []
            for index in track(range(after.shape[1]), f"learning layer {self.done}, neuron"):
                name = f"layer{self.done}_neuron{index + 1}"
                wires.append(learner(self.builder, name, self.wires, before, after[:, index]))
            before, self.wires = after, wires

    def finish(self, method: str) -> Circuit:
        """Add the remaining layers as arithmetic, and then the decision."""
        for layer in range(self.done, len(self.network.weights)):
            self.add_arithmetic(self.network.weights[layer], self.network.biases[layer])
        output = self.network.output
        if isinstance(output, ValueOutput):
            output = msgspec.structs.replace(output, scale=output.scale / self.scheme.one)
            return self.builder.finish(method, self.wires[0], output)
        return self.builder.finish(method, self.builder.decide(self.wires), output)

    def learned(self, circuit: Circuit, within: Within | None = None) -> Learned:
        shape = "-".join(map(str, self.network.hidden)) or "linear"
        return Learned(
            circuit,
            Reference(f"float {shape} network", self.network.predict),
            within,
            details={"quant": list(self.scheme), "hidden": list(self.network.hidden)},
        )


def split_bit(builder: Builder, name: str, wires: Sequence[int], bits: Sequence[int]) -> list[int]:
    """Each of these bits of each wire, bit after bit."""
    starts = tuple(bit for bit in bits for _ in wires)
    return builder.add(f"{name}_bits", BitFields(starts, (1,) * len(starts)), [*wires] * len(bits))


def varying_bits(codes: Codes, scheme: Scheme) -> list[int]:
    return [bit for bit in range(scheme.bits) if np.ptp(codes >> bit & 1)]


def join_bits(
    builder: Builder, name: str, wires: Sequence[int], codes: Codes, scheme: Scheme
) -> int:
    """A word from wires for the bits that vary in these codes; the others stay as they are."""
    sign = scheme.bits - 1
    weights = {bit: -(1 << bit) if bit == sign else 1 << bit for bit in varying_bits(codes, scheme)}
    sample = int(codes[0])
    fixed = sample - sum(weight for bit, weight in weights.items() if sample >> bit & 1)
    return builder.add(name, WeightedSums.dense([weights.values()], [fixed]), wires)[0]


def _encoding(network: Network, rows: pd.DataFrame, scheme: Scheme) -> Encoding:
    """Numbers reach their ports as the paper's codes, and categories as an index."""
    numbers = {feature.column: feature for feature in network.features if feature.is_number}

    def scaled(name: str, port: str, values: Floats) -> NumberColumn:
        feature = numbers.get(name, Feature(name))
        step = feature.scale / scheme.one
        column = number_column_over(name, port, values, scheme.codes, step, feature.offset)
        return msgspec.structs.replace(column, rounding="toward_zero")

    categories: dict[str, list[str]] = {}
    for feature in network.features:
        if feature.category is not None:
            categories.setdefault(feature.column, []).append(feature.category)
    flagged = {feature.column for feature in network.features if feature.missing}
    rows = rows.astype(dict.fromkeys(categories, object))
    port = "label" if isinstance(network.output, ClassOutput) else network.output.port
    fitted = fit_encoding(rows, flagged=flagged, number_column=scaled, output_port=port)

    def as_the_network_reads(column: Column) -> Column:
        if isinstance(column, NumberColumn) and column.name in numbers:
            return msgspec.structs.replace(column, fill=column.code(numbers[column.name].fill))
        if isinstance(column, CategoryColumn) and column.name in categories:
            # One more code stands for a missing or unseen category, which sets no one-hot input.
            known = tuple(categories[column.name])
            return msgspec.structs.replace(
                column, categories=known, other=len(known), fill=len(known)
            )
        return column

    return Encoding(tuple(map(as_the_network_reads, fitted.columns)))


def _feature_wires(builder: Builder, features: Sequence[Feature], scheme: Scheme) -> Iterator[int]:
    """A wire with the quantised value of each feature. One-hot inputs are made in gates."""
    encoding = builder.encoding
    ports, sets, biases = [], [], []
    terms: list[tuple[tuple[int, int]]] = []
    for feature in features:
        column = encoding.column(feature.column)
        if feature.is_number:
            continue
        if isinstance(column, CategoryColumn) and feature.category is not None:
            ports.append(encoding.wires[column.port])
            sets.append((column.categories.index(feature.category),))
        else:
            ports.append(encoding.wires[column.ports[-1].name])
            sets.append((1,))
        off, on = ints(scheme.quantise((np.arange(2) - feature.offset) / feature.scale))
        terms.append(((len(terms), on - off),))
        biases.append(off)
    bits = builder.add("one_hot", Members(tuple(sets)), ports)
    words = iter(builder.add("one_hot_codes", WeightedSums(tuple(terms), tuple(biases)), bits))
    for feature in features:
        own_port = encoding.column(feature.column).ports[0].name
        yield encoding.wires[own_port] if feature.is_number else next(words)

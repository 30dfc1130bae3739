"""The neutral network: a graph of float nodes, whose last tensor holds the scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Window
from hdlgen.importers.ensemble import Ensemble
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.tensors import Function, Image, Node, Tensor

# Rows are run in chunks that hold about this many values.
VALUES_AT_ONCE = 1 << 21


def relu(values: Floats) -> Floats:
    return np.maximum(values, 0)


def step(values: Floats) -> Floats:
    return (values > 0).astype(np.float64)


def square(values: Floats) -> Floats:
    return values * values


@dataclass(frozen=True, eq=False)
class Inputs(Node):
    """Some of the model's features."""

    features: Sequence[Feature]

    inputs = Tensor({}, np.zeros(0))

    @property
    def size(self) -> int:
        return len(self.features)


@dataclass(frozen=True, eq=False)
class Units(Node):
    """Each entry of a tensor, worked out and taken through a function, if there is one."""

    inputs: Tensor
    function: Function | None = None
    image: Image | None = None


@dataclass(frozen=True, eq=False)
class Convolved(Node):
    """A convolution with zeros for padding. `weights` are by group, filter and tap."""

    inputs: Tensor
    window: Window
    weights: Floats
    biases: Floats
    function: Function | None = None

    @property
    def image(self) -> Image:  # type: ignore[override]
        return (*self.window.places, len(self.biases))

    def before_function(self, inputs: Floats) -> Floats:
        sums = self.window.convolved(inputs, np.zeros(self.window.image[2]), self.weights)
        return (sums + self.biases[:, None]).reshape(self.size, -1)


@dataclass(frozen=True, eq=False)
class Pooled(Node):
    """Max pooling."""

    inputs: Tensor
    window: Window

    @property
    def image(self) -> Image:  # type: ignore[override]
        return (*self.window.places, self.window.image[2])

    def before_function(self, inputs: Floats) -> Floats:
        return self.window.maxima(inputs)


@dataclass(frozen=True, eq=False)
class Winner(Node):
    """A bit for each class: 1 for the one that these scores give."""

    inputs: Tensor
    tie: int = 0

    @property
    def size(self) -> int:
        return max(2, self.inputs.size)

    def before_function(self, inputs: Floats) -> Floats:
        return np.eye(self.size)[:, decided(inputs.T, self.tie)]


@dataclass(frozen=True, eq=False)
class Trees(Node):
    """The scores of an ensemble. Its `inputs` hold the values of its `features`."""

    inputs: Tensor
    features: Sequence[Feature]
    ensemble: Ensemble

    @property
    def size(self) -> int:
        return len(self.ensemble.biases)

    def before_function(self, inputs: Floats) -> Floats:
        return self.ensemble.scores(np.ascontiguousarray(inputs.T)).T


class Visit(NamedTuple):
    """A node's inputs, its sums before its function, and its outputs, on some rows."""

    node: Node
    inputs: Floats
    sums: Floats
    outputs: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """The scores are the entries of `output`."""

    output: Tensor

    @cached_property
    def nodes(self) -> list[Node]:
        """Those that the output needs, each after its inputs."""
        needs, pending = {}, list(self.output.terms)
        for node in pending:
            if node not in needs:
                needs[node] = list(node.inputs.terms)
                pending += needs[node]
        return list(TopologicalSorter(needs).static_order())

    @cached_property
    def features(self) -> dict[Feature, int]:
        """The place of each feature in a row of inputs."""
        read = [f for node in self.nodes if isinstance(node, Inputs) for f in node.features]
        return {feature: place for place, feature in enumerate(dict.fromkeys(read))}

    @property
    def tensors(self) -> list[Tensor]:
        return [*(node.inputs for node in self.nodes), self.output]

    @property
    def size(self) -> int:
        """About how many weights and splits it has, when unrolled."""
        size = sum(int(matrix.nnz) for each in self.tensors for matrix in each.terms.values())
        for node in self.nodes:
            if isinstance(node, Convolved):
                size += int(np.count_nonzero(node.weights)) * node.size // len(node.biases)
            elif isinstance(node, Trees):
                size += node.ensemble.size
        return size

    @property
    def has_jumps(self) -> bool:
        """Whether the least change in a sum can move a score far."""
        return any(isinstance(node, Trees | Winner) or node.function is step for node in self.nodes)

    def visits(self, inputs: Floats) -> Iterator[list[Visit]]:
        """Run these rows of features, a chunk at a time. The last visit is that of the scores."""
        last = Units(self.output)
        size = max(64, VALUES_AT_ONCE // sum(node.size for node in [*self.nodes, last]))
        read = {
            n: [self.features[f] for f in n.features] for n in self.nodes if isinstance(n, Inputs)
        }
        for start in range(0, len(inputs), size):
            rows, known, visits = inputs[start : start + size], dict[Node, Floats](), []
            for node in [*self.nodes, last]:
                given = rows.T[read[node]] if node in read else node.inputs.values(known, len(rows))
                sums = node.before_function(given)
                known[node] = node.function(sums) if node.function else sums
                visits.append(Visit(node, given, sums, known[node]))
            yield visits

    def run(self, inputs: Floats) -> tuple[Floats, float]:
        """The scores, and how far a library's float32 arithmetic might move one."""
        terms = {node: abs(matrix) for node, matrix in self.output.terms.items()}
        sizes, scores, largest = Tensor(terms, np.abs(self.output.constants)), [], 0.0
        for visits in self.visits(inputs):
            known = {visit.node: np.abs(visit.outputs) for visit in visits if visit.node in terms}
            scores.append(visits[-1].outputs.T)
            largest = max(largest, float(sizes.values(known, len(scores[-1])).max()))
        return np.concatenate(scores), 2e-5 * largest

    def thresholds(self) -> Iterator[tuple[int, Floats]]:
        """Each feature that a tree compares with a number, and those numbers in rising order."""
        return self._of_trees(Ensemble.thresholds)

    def members(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The feature and the categories of each test for categories."""
        return self._of_trees(Ensemble.members)

    def _of_trees(
        self, tests: Callable[[Ensemble], Iterator[tuple[int, Any]]]
    ) -> Iterator[tuple[int, Any]]:
        for node in self.nodes:
            if isinstance(node, Trees):
                for index, test in tests(node.ensemble):
                    if node.features[index].mixture is None:
                        yield self.features[node.features[index]], test

    def pixel_groups(self) -> Iterator[list[str]]:
        """The columns of each channel of an image that a window slides over."""
        for node in self.nodes:
            source = node.inputs.only_node
            if isinstance(node, Convolved | Pooled) and isinstance(source, Inputs):
                channels = node.window.image[2]
                for channel in range(channels):
                    read = node.inputs.terms[source][channel::channels].indices
                    yield [source.features[at].column for at in read]


def lone_classes(ensemble: Ensemble, tie: int) -> NDArray[np.int64]:
    """The class that each node gives, in an ensemble of one tree."""
    (tree,) = ensemble.trees
    scores = np.tile(ensemble.biases, (len(tree.left), 1))
    scores[:, tree.scores] += tree.values
    return decided(scores, tie)


def decided(scores: NDArray[Any], tie: int = 0) -> NDArray[np.int64]:
    """The class that each row of scores gives."""
    if scores.shape[1] > 1:
        return scores.argmax(axis=1)
    return (scores[:, 0] >= 0 if tie else scores[:, 0] > 0).astype(np.int64)

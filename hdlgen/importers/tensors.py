"""A tensor of a network, for one row: each entry is an affine function of some nodes' outputs.

Reshaping, scaling, adding and dense layers only change a tensor's matrices, so a run of them
costs one layer in the circuit. All else makes a new node.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hdlgen.importers.features import Floats

Function = Callable[[Floats], Floats]
Image = tuple[int, int, int]

# A matrix with more entries in use than this multiplies faster as a dense one.
DENSE_SHARE = 0.05


class Node:
    """A step of a network. Its outputs are the pixels of `image`, channels last, if it has one."""

    inputs: "Tensor"
    image: Image | None = None
    function: Function | None = None

    @property
    def size(self) -> int:
        return math.prod(self.image) if self.image else self.inputs.size

    def before_function(self, inputs: Floats) -> Floats:
        """The outputs before `function`. Both have a column for each table row."""
        return inputs


class Origin(NamedTuple):
    """Says that a tensor is `function(base)`, entry by entry. A straight one is affine."""

    base: "Tensor"
    function: Function
    is_straight: bool


class Ending(NamedTuple):
    """Says that a tensor is the softmax, sigmoid or their logarithm of these logits."""

    name: str
    logits: "Tensor"


@dataclass(frozen=True, eq=False)
class Tensor:
    """`constants`, which have the tensor's shape, plus `matrix @ outputs` for each node."""

    terms: Mapping[Node, Any]
    constants: Floats
    origin: Origin | None = None
    ending: Ending | None = None

    __array_ufunc__ = None  # so that `array * tensor` comes here

    @classmethod
    def of(cls, node: Node) -> "Tensor":
        return cls({node: sparse.eye_array(node.size, format="csr")}, np.zeros(node.size))

    @classmethod
    def joined(cls, parts: Sequence["Tensor"]) -> "Tensor":
        """The entries of all the parts, in one flat tensor."""
        nodes = dict.fromkeys(node for part in parts for node in part.terms)
        terms = {
            node: sparse.vstack([part.matrix(node) for part in parts], "csr") for node in nodes
        }
        return cls(
            terms, np.concatenate([np.zeros(0), *(part.constants.ravel() for part in parts)])
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.constants.shape)

    @property
    def size(self) -> int:
        return self.constants.size

    @property
    def source(self) -> Origin:
        return self.origin or Origin(self, lambda values: values, True)

    @property
    def only_node(self) -> Node | None:
        return next(iter(self.terms)) if len(self.terms) == 1 else None

    def is_all_of(self, node: Node) -> bool:
        """Whether this is just the node's outputs."""
        if self.only_node is not node or self.size != node.size or self.constants.any():
            return False
        return not (self.terms[node] - sparse.eye_array(node.size)).count_nonzero()

    def matrix(self, node: Node) -> Any:
        return self.terms[node] if node in self.terms else sparse.csr_array((self.size, node.size))

    def mapped(self, weights: Any) -> "Tensor":
        """`weights @ entries`, as a flat tensor."""
        matrix = sparse.csr_array(weights, dtype=np.float64)
        terms = {node: matrix @ own for node, own in self.terms.items()}
        return Tensor(_in_use(terms), matrix @ self.constants.ravel())

    def dense(self, weights: ArrayLike, biases: ArrayLike = 0) -> "Tensor":
        """A dense layer on the last axis. `weights` have a row for each output."""
        *others, width = self.shape
        matrix = np.asarray(weights, np.float64).reshape(-1, width)
        each = sparse.kron(sparse.eye_array(math.prod(others)), sparse.csr_array(matrix), "csr")
        return self.mapped(each).reshape(*others, len(matrix)) + np.ravel(biases)

    def reshape(self, *shape: int) -> "Tensor":
        constants = self.constants.reshape(shape)
        if constants.shape == self.shape:
            return self
        return Tensor(self.terms, constants, ending=self.ending)

    @property
    def places(self) -> NDArray[np.int64]:
        """Each entry's position, for `take`."""
        return np.arange(self.size).reshape(self.shape)

    def take(self, places: ArrayLike) -> "Tensor":
        """The entries at these positions, in their shape."""
        chosen = np.asarray(places, np.int64)
        if np.array_equal(chosen.ravel(), np.arange(self.size)):
            return self.reshape(*chosen.shape)
        terms = {node: matrix[chosen.ravel()] for node, matrix in self.terms.items()}
        return Tensor(_in_use(terms), np.asarray(self.constants.ravel()[chosen]))

    def transpose(self, *axes: int) -> "Tensor":
        return self.take(self.places.transpose(axes))

    def __getitem__(self, index: Any) -> "Tensor":
        return self.take(np.atleast_1d(self.places[index]))

    def sum(self) -> "Tensor":
        return self.mapped(np.ones((1, self.size)))

    def __add__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if isinstance(other, Tensor):
            return combined([self, other], [1, 1])
        return combined([self], [1], other)

    def __mul__(self, factors: ArrayLike) -> "Tensor":
        return combined([self], [factors])

    def __sub__(self, other: "Tensor | ArrayLike") -> "Tensor":
        return self + (-other if isinstance(other, Tensor) else -np.asarray(other, np.float64))

    def __neg__(self) -> "Tensor":
        return self * -1

    def __rsub__(self, other: ArrayLike) -> "Tensor":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    @cached_property
    def _fastest(self) -> dict[Node, Any]:
        # A mere choice of entries stays sparse, so that a missing feature spoils no other.
        return {
            node: matrix.toarray() if matrix.nnz > self.size * least else matrix
            for node, matrix in self.terms.items()
            for least in [max(1, DENSE_SHARE * node.size)]
        }

    def values(self, known: Mapping[Node, Floats], rows: int) -> Floats:
        """A row for each entry, from the outputs of the nodes, a column for each table row."""
        total = np.repeat(self.constants.reshape(-1, 1), rows, axis=1)
        for node, matrix in self._fastest.items():
            total += matrix @ known[node]
        return total


def _in_use(terms: Mapping[Node, Any]) -> dict[Node, Any]:
    return {node: matrix for node, matrix in terms.items() if matrix.count_nonzero()}


def combined(
    tensors: Sequence[Tensor], factors: Sequence[ArrayLike], offsets: ArrayLike = 0
) -> Tensor:
    """The sum of `factor * tensor` and the offsets, entry by entry and with broadcasting."""
    numbers = [np.asarray(each, np.float64) for each in (*factors, offsets)]
    shape = np.broadcast_shapes(*(t.shape for t in tensors), *(n.shape for n in numbers))
    terms: dict[Node, Any] = {}
    constants = np.zeros(shape) + numbers[-1]
    for tensor, factor in zip(tensors, numbers, strict=False):
        spread = tensor.take(np.broadcast_to(tensor.places, shape))
        diagonal = sparse.diags_array(np.broadcast_to(factor, shape).ravel(), format="csr")
        constants = constants + factor * spread.constants
        for node, matrix in spread.terms.items():
            terms[node] = terms[node] + diagonal @ matrix if node in terms else diagonal @ matrix
    result = Tensor(_in_use(terms), np.asarray(constants))
    sources = [tensor.source for tensor in tensors]
    is_uniform = all((each == each.flat[0]).all() for each in numbers)
    if not (is_uniform and shape == tensors[0].shape and have_one_base(tensors)):
        return result
    *scales, offset = (float(each.flat[0]) for each in numbers)

    def function(values: Floats) -> Floats:
        parts = (scale * each.function(values) for scale, each in zip(scales, sources, strict=True))
        return np.asarray(sum(parts) + offset)

    is_straight = all(each.is_straight for each in sources)
    return replace(result, origin=Origin(sources[0].base, function, is_straight))


def have_one_base(tensors: Sequence[Tensor]) -> bool:
    return len({tensor.source.base for tensor in tensors}) == 1


def by_channel(numbers: Floats, channels: int) -> Floats | None:
    """One row of the numbers for each channel, if every pixel has the same to within rounding."""
    pixels = numbers.reshape(-1, channels, *numbers.shape[1:])
    return pixels[0] if np.allclose(pixels, pixels[0], rtol=1e-6, atol=1e-12) else None

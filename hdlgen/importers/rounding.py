"""Round a layer's real weights to whole ones, given how its input words behave."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hdlgen.circuit import WeightedSums
from hdlgen.importers.ensemble import Ints
from hdlgen.importers.features import Floats
from hdlgen.importers.tensors import by_channel


class Seen(NamedTuple):
    """The least, mean and greatest of each of some values, on the calibration rows."""

    low: Floats
    mean: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> "Seen":
        return cls(values.min(axis=1), values.mean(axis=1), values.max(axis=1))

    def with_chunk(self, other: "Seen", share: float) -> "Seen":
        """With more rows, which are this share of them all."""
        mean = self.mean + share * (other.mean - self.mean)
        return Seen(np.minimum(self.low, other.low), mean, np.maximum(self.high, other.high))

    def by_channel(self, channels: int) -> "Seen":
        low, mean, high = (part.reshape(-1, channels) for part in self)
        return Seen(low.min(axis=0), mean.mean(axis=0), high.max(axis=0))

    def take(self, places: Any) -> "Seen":
        return Seen(*(part[places] for part in self))


class Pixels(NamedTuple):
    """An image whose channel c is `gains[c] @ wires[pixel, c] + offsets[c]` at every pixel."""

    wires: Ints
    gains: Floats
    offsets: Floats


class Forms(NamedTuple):
    """Real numbers in the circuit: `matrix @ wires + constants`."""

    wires: Ints
    matrix: Any
    constants: Floats

    @classmethod
    def of(cls, wires: Sequence[int], steps: Any, zeros: Any = 0.0) -> "Forms":
        """One wire for each number. `steps` and `zeros` may be given for each channel."""
        steps, zeros = (np.resize(np.asarray(each, float), len(wires)) for each in (steps, zeros))
        return cls(np.array(wires, np.int64), sparse.diags_array(steps, format="csr"), zeros)

    @classmethod
    def total(cls, parts: Sequence[tuple[Any, "Forms"]], constants: Floats) -> "Forms":
        """The constants plus `matrix @ forms` for each part, over the wires that it needs."""
        wires = np.concatenate([np.zeros(0, np.int64), *(forms.wires for _, forms in parts)])
        none = sparse.csr_array((len(constants), 0))
        entries = sparse.hstack([none, *(matrix @ forms.matrix for matrix, forms in parts)], "coo")
        used, columns = np.unique(wires[entries.col], return_inverse=True)
        merged = sparse.csr_array(
            (entries.data, (entries.row, columns)), (len(constants), len(used))
        )
        return cls(
            used, merged, constants + sum(matrix @ forms.constants for matrix, forms in parts)
        )

    def pixels(self, channels: int) -> Pixels | None:
        """These numbers as an image, if each pixel is made of its own wires in the same way."""
        counts = np.diff(self.matrix.indptr)
        if counts[0] == 0 or (counts != counts[0]).any():
            return None
        matrix = self.matrix.sorted_indices()
        gains = by_channel(matrix.data.reshape(len(counts), -1), channels)
        offsets = by_channel(self.constants, channels)
        if gains is None or offsets is None:
            return None
        return Pixels(self.wires[matrix.indices].reshape(-1, *gains.shape), gains, offsets)


class Sums(NamedTuple):
    """Whole weights, real biases, and the real value of one unit of each sum."""

    weights: Any
    biases: Floats
    units: Floats

    @classmethod
    def of(cls, weights: Any, biases: Floats, words: Seen, bits: int, alike: bool) -> "Sums":
        """A weight is rounded more finely the further its word swings, so that each term adds the
        same error. Units are powers of two, which keeps whole weights, and so ties, exact.
        """
        sizes, entries = power_of_two(np.maximum(words.high - words.low, 1)), weights.tocoo()
        rows, terms = entries.row, entries.data * sizes[entries.col]
        largest = np.zeros(len(biases))
        np.maximum.at(largest, rows, np.abs(terms))
        largest = np.full(len(largest), largest.max()) if alike else largest
        errors = power_of_two(np.where(largest > 0, largest, 1)) * 0.5**bits
        kept = np.round(terms / errors[rows]) * errors[rows] / sizes[entries.col]
        rounded = sparse.csr_array((kept, (rows, entries.col)), weights.shape)
        rounded.eliminate_zeros()
        real = cls(rounded, biases + (weights - rounded) @ words.mean, np.ones(len(biases)))
        return real.in_units(errors / sizes.max(initial=1))

    def in_units(self, units: Floats) -> "Sums":
        factors = self.units / units
        return Sums(sparse.diags_array(factors) @ self.weights, self.biases * factors, units)

    def class_biases(self, tie: int) -> Floats:
        """Whole biases that give the same class. A lone score gives the second above zero."""
        if len(self.biases) > 1:
            return np.round(self.biases - self.biases[0])
        return self.above_zero(tie)

    def above_zero(self, tie: int = 0) -> Floats:
        """For a whole sum s, s + b > 0 exactly where s + ceil(b) > 0."""
        return np.ceil(self.biases + (1e-6 if tie else -1e-6))

    def block(self, biases: Floats) -> WeightedSums:
        matrix = sparse.csr_array(self.weights).sorted_indices()
        terms = list(zip(matrix.indices.tolist(), map(int, matrix.data.tolist()), strict=True))
        ends = zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
        return WeightedSums(tuple(tuple(terms[a:b]) for a, b in ends), tuple(map(int, biases)))


def power_of_two(least: Any) -> Floats:
    """The next one from here up."""
    return np.asarray(np.exp2(np.ceil(np.log2(least))))

"""A student's training set: real and synthetic rows, with a teacher's soft labels.

A small circuit learns more from a good float model than from the labels, because the model can
label any number of rows, and its probabilities carry no label noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, ClassOutput, Codes, Encoding, NumberColumn
from hdlgen.learn.distillation.skew import UNRANKED, RankScale

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
# From port codes to class probabilities, a row for each row.
Teacher = Callable[[Codes], Floats]

NEIGHBOURS = 10
NEIGHBOUR_POOL = 4_000
SWAPPED_SHARE = 0.4
NOISE = 0.25  # of the distance to the neighbour


@dataclass(frozen=True)
class SoftDataset:
    """Weighted rows of port `codes`, each with its class `probabilities` (its soft label).

    The weights sum to 1, and are such that `expected_score` gives the chosen metric.
    """

    encoding: Encoding
    output: ClassOutput
    codes: Codes
    probabilities: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.codes)

    def expected_score(self, predictions: Indices) -> float:
        return float(self.weights @ self.probabilities[np.arange(len(self)), predictions])


def labelled_dataset(
    encoding: Encoding,
    output: ClassOutput,
    codes: Codes,
    targets: Indices,
    shares: NDArray[np.float64] | None = None,
) -> SoftDataset:
    """Rows with one-hot labels. Each class weighs its share, or else all weigh the same."""
    weights = (1.0 if shares is None else shares[targets]) / np.bincount(targets)[targets]
    one_hot = np.eye(len(output.classes), dtype=np.float32)[targets]
    return SoftDataset(
        encoding, output, codes, one_hot, (weights / weights.sum()).astype(np.float32)
    )


def distilled_dataset(
    real: SoftDataset, teacher: Teacher, synthetic: int, seed: int
) -> SoftDataset:
    """The real rows and `synthetic` more near them, all with the teacher's soft labels."""
    rng = np.random.default_rng(seed)
    # Rare classes get more rows than their share, though not so many that the rest go short.
    chances = np.sqrt(real.weights, dtype=np.float64)
    chances /= chances.sum()
    parents = rng.choice(len(real), synthetic, p=chances)
    codes = np.concatenate([real.codes, _synthetic_rows(real, parents, rng)])
    origins = np.concatenate([np.arange(len(real)), parents])
    weights = (real.weights / (1 + synthetic * chances))[origins]
    return SoftDataset(
        real.encoding,
        real.output,
        codes,
        teacher(codes),
        (weights / weights.sum()).astype(np.float32),
    )


def design_matrix(encoding: Encoding, codes: NDArray[Any], scale: RankScale = UNRANKED) -> Floats:
    """Port codes as float models want them, with a 0/1 column for each category."""
    parts = []
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        if isinstance(column, CategoryColumn) and port.domain.high > 1:
            parts += [codes[:, wire] == code for code in range(port.domain.high + 1)]
        else:
            parts.append(scale.ranks(wire, codes[:, wire]))
    return np.ascontiguousarray(np.array(parts, np.float32).T)


def _synthetic_rows(real: SoftDataset, parents: Indices, rng: np.random.Generator) -> Codes:
    """Each parent with some columns taken from a near neighbour, and its numbers jittered."""
    codes = np.asfortranarray(real.codes[parents])
    if not len(parents):
        return codes
    scale = RankScale.fitted(real.encoding, real.codes)
    neighbours, distances = _neighbours(real, scale, parents, rng)
    for column in real.encoding.columns:
        wires = np.array([real.encoding.wires[port.name] for port in column.ports])
        swapped = np.flatnonzero(rng.random(len(parents)) < SWAPPED_SHARE)
        codes[np.ix_(swapped, wires)] = real.codes[np.ix_(neighbours[swapped], wires)]
        if isinstance(column, NumberColumn) and column.domain.width > 1:
            seen = real.codes[:, wires[0]]
            # A value that most rows share, such as zero or a fill, means something as it is.
            values, counts = np.unique(seen, return_counts=True)
            movable = ~np.isin(codes[:, wires[0]], values[counts > len(seen) / 3])
            movable &= codes[:, wires[1]] == 0 if column.flag else True
            ranks = scale.ranks(wires[0], seen)
            spread = min(ranks.std(), np.subtract(*np.quantile(ranks, [0.9, 0.1])) or np.inf)
            noise = rng.normal(0, NOISE * spread * distances) * movable
            moved = scale.codes(wires[0], scale.ranks(wires[0], codes[:, wires[0]]) + noise)
            codes[:, wires[0]] = np.rint(moved).clip(values[0], values[-1])
    return codes


def _neighbours(
    real: SoftDataset, scale: RankScale, parents: Indices, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """A near neighbour of each parent, and its distance in standard deviations a column."""
    from sklearn.neighbors import NearestNeighbors

    points = design_matrix(real.encoding, real.codes, scale)
    points = (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 0.3)
    pool = rng.permutation(len(points))[:NEIGHBOUR_POOL]
    count = min(NEIGHBOURS + 1, len(pool))
    distinct, position = np.unique(parents, return_inverse=True)
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[pool])
    distances, nearest = index.kneighbors(points[distinct])
    rank = rng.integers(min(1, count - 1), count, len(parents))
    return pool[nearest[position, rank]], distances[position, rank] / np.sqrt(points.shape[1])

"""Linear terms: a few bits of a column, which count as a small number."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.circuit import Codes, Range
from hdlgen.learn.lesson import Floats, Indices
from hdlgen.learn.rules.literals import Questions

WIDTHS = (2, 3, 4)
SAMPLED_ROWS = 10_000


class Ramp(NamedTuple):
    """`(code >> shift) - low`, clipped to `width` bits. `low` is a multiple of half their range."""

    port: int
    shift: int
    low: int
    width: int

    @property
    def high(self) -> int:
        return self.low + (1 << self.width) - 1

    def of(self, codes: Indices) -> Floats:
        return ((codes >> self.shift).clip(self.low, self.high) - self.low).astype(np.float32)

    def cost(self, span: Range) -> int:
        """The ANDs that clip it. A window that covers the port needs none."""
        sides = (span.low >> self.shift < self.low) + (span.high >> self.shift > self.high)
        return sides * (span.width - self.shift - 1)


class Ramps:
    """Every ramp worth trying, tabulated by the levels of its column's questions."""

    def __init__(self, questions: Questions, codes: Codes) -> None:
        self.graded = questions.answers.graded
        # Ramps are only proposed from these rows, so a sample of them is enough.
        self.rows = slice(None, None, max(1, len(codes) // SAMPLED_ROWS))
        self.levels = np.ascontiguousarray(questions.answers.levels[self.rows, : self.graded])
        self.depth = 1 + max(map(len, questions.features), default=0)
        self.items: list[Ramp] = []
        features, tables = [], []
        for index, feature in enumerate(questions.features[: self.graded]):
            port = feature[0].port
            levels, own = self.levels[:, index], codes[self.rows, port].astype(np.int64)
            counts = np.maximum(np.bincount(levels, minlength=self.depth), 1)
            typical = (np.bincount(levels, own, self.depth) // counts).astype(np.int64)
            for ramp in _windows(port, questions.encoding.ports[port].span, own):
                self.items.append(ramp)
                features.append(index)
                tables.append(ramp.of(typical))
        self.features = np.array(features, np.int64)
        self.tables = np.array(tables, np.float32).reshape(-1, self.depth)
        spans = [port.span for port in questions.encoding.ports]
        self.costs = np.array([ramp.cost(spans[ramp.port]) for ramp in self.items])
        self.widths = np.array([ramp.width for ramp in self.items])
        self.ports = np.array([ramp.port for ramp in self.items], np.int64)

    def moments(self, gradients: Floats, curvatures: Floats) -> tuple[Floats, Floats]:
        """Each ramp's slope and curvature in one score, given the best shift of that score."""
        gradients, curvatures = gradients[self.rows], curvatures[self.rows]
        sums = _sums_by_level(self.levels, self.depth, gradients, curvatures)[:, self.features]
        slopes, firsts = np.vecdot(self.tables, sums)
        seconds = np.vecdot(self.tables**2, sums[1])
        centres = firsts / (curvatures.sum() + 1e-12)
        return slopes - centres * gradients.sum(), np.maximum(seconds - centres * firsts, 1e-9)


def _windows(port: int, span: Range, codes: Indices) -> list[Ramp]:
    """Windows that hold a fair share of the rows, and whose steps tell those rows apart."""
    sample = codes[:: max(1, len(codes) // 2000)]
    low, high = np.quantile(sample, [0.05, 0.95]).astype(np.int64).tolist()
    ramps = []
    for width in WIDTHS:
        for shift in range(span.width - width + 1):
            half = 1 << width - 1
            if not (high - low) / 4 < 1 << shift + width <= 4 * (high - low + 1):
                continue
            for start in range((low >> shift) // half * half, (high >> shift) + 1, half):
                ramp = Ramp(port, shift, start, width)
                if ramp.high <= span.high >> shift and ramp.of(sample).std() > 0.3 * half:
                    ramps.append(ramp)
    return ramps


@njit(cache=True, nogil=True)
def _sums_by_level(
    levels: NDArray[np.uint8], depth: int, gradients: Floats, curvatures: Floats
) -> Floats:
    sums = np.zeros((2, levels.shape[1], depth), np.float32)
    for row in range(len(levels)):
        for feature in range(levels.shape[1]):
            sums[0, feature, levels[row, feature]] += gradients[row]
            sums[1, feature, levels[row, feature]] += curvatures[row]
    return sums

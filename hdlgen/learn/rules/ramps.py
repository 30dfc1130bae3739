"""Linear terms: a few bits of a column, which count as a small number."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.circuit import Codes, Range
from hdlgen.learn.lesson import Floats, Indices
from hdlgen.learn.rules.literals import Questions

WIDTHS = (2, 3, 4)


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
        self.levels = questions.answers.levels
        self.graded = questions.answers.graded
        self.items: list[Ramp] = []
        features, tables = [], []
        for index, feature in enumerate(questions.features[: self.graded]):
            port = feature[0].port
            counts = np.bincount(self.levels[:, index], minlength=256)
            typical = np.bincount(self.levels[:, index], codes[:, port], 256) // np.maximum(
                counts, 1
            )
            for ramp in _windows(port, questions.encoding.ports[port].span, codes[:, port]):
                self.items.append(ramp)
                features.append(index)
                tables.append(ramp.of(typical.astype(np.int64)))
        self.features = np.array(features, np.int64)
        self.tables = np.array(tables, np.float32).reshape(-1, 256)
        spans = [port.span for port in questions.encoding.ports]
        self.costs = np.array([ramp.cost(spans[ramp.port]) for ramp in self.items])
        self.widths = np.array([ramp.width for ramp in self.items])
        self.ports = np.array([ramp.port for ramp in self.items], np.int64)

    def moments(self, gradients: Floats, curvatures: Floats) -> tuple[Floats, Floats]:
        """Each ramp's slope and curvature in one score, given the best shift of that score."""
        sums = _sums_by_level(self.levels, self.graded, gradients, curvatures)[self.features]
        slopes, firsts = np.einsum("rl,rlk->kr", self.tables, sums)
        seconds = np.einsum("rl,rl,rl->r", self.tables, self.tables, sums[:, :, 1])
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
    levels: NDArray[np.uint8], graded: int, gradients: Floats, curvatures: Floats
) -> Floats:
    sums = np.zeros((graded, 256, 2), np.float32)
    for row in range(len(levels)):
        for feature in range(graded):
            sums[feature, levels[row, feature], 0] += gradients[row]
            sums[feature, levels[row, feature], 1] += curvatures[row]
    return sums

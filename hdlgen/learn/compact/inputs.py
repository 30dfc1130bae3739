"""What the first links can read: a window on a number, a test on a column, or a gate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from hdlgen.circuit import CategoryColumn, Codes, Range
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT
from hdlgen.learn.binarize import Binarizer, ColumnTest, between_quantiles
from hdlgen.learn.compact.kernels import Array
from hdlgen.learn.distillation.soft_dataset import SoftDataset

MOST_BITS = 8
MOST_THRESHOLDS = 8
MOST_INPUTS = 1200
RAREST_CATEGORY = 0.002
TRUE = np.uint8(128)  # a bit is the top one of its byte
# A column's wide window may clip this share of its rows, and its narrow one that.
WIDE_CLIP, NARROW_CLIP = 0.06, 0.35


@dataclass(frozen=True, eq=False)
class Window:
    """A port less `offset`, clipped to `width` bits. `codes` holds its top bits, as a byte."""

    port: int
    offset: int
    width: int
    cost: float
    codes: Array

    @property
    def bits(self) -> int:
        return min(self.width, MOST_BITS)


@dataclass(frozen=True, eq=False)
class Bit:
    """The result of a test on a port."""

    test: ColumnTest
    cost: float
    codes: Array
    bits = 1


@dataclass(frozen=True, eq=False)
class Gate:
    """The AND of two earlier one-bit inputs. Literal 2i is input i, and 2i + 1 its negation."""

    literals: tuple[int, int]
    cost: float  # with the gates behind it
    bits = 1


Input = Window | Bit | Gate


def port_inputs(dataset: SoftDataset, costs: CostModel) -> list[Input]:
    """The inputs that vary in a dataset; of a very wide table's, those that say most alone."""
    encoding = dataset.encoding
    slices = min(MOST_THRESHOLDS, max(MOST_INPUTS // len(encoding.ports) - 1, 0))
    gaps = partial(between_quantiles, weights=dataset.weights)
    binarizer = Binarizer(gaps, slices, min_rows=RAREST_CATEGORY * len(dataset))
    inputs: list[Window | Bit] = []
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        values = dataset.codes[:, wire].astype(np.int64)
        if port.span == BIT:
            inputs.append(Window(wire, 0, 1, 0, values.astype(np.uint8) << 7))
            continue
        if not isinstance(column, CategoryColumn):
            inputs += _windows(wire, port.span, values, dataset.weights, costs)
        for test in binarizer.candidates(encoding, wire, values):
            inputs.append(Bit(test, test.cost(encoding, costs), test.evaluate(values) * TRUE))
    inputs = [item for item in inputs if np.ptp(item.codes)]
    if len(inputs) > MOST_INPUTS:
        inputs.sort(key=lambda item: -_relevance(item.codes, dataset))
    return [*inputs[:MOST_INPUTS]]


def _relevance(codes: Array, dataset: SoftDataset) -> float:
    """How much of the class shares' variance a straight line on these codes explains."""
    centred = codes - dataset.weights @ codes
    weighted = centred * dataset.weights
    return float(np.square(weighted @ dataset.probabilities).sum() / (weighted @ centred))


def _windows(
    wire: int, span: Range, values: Codes, weights: Array, costs: CostModel
) -> Iterator[Window]:
    """The top bits of a skewed column say little, so its tails are clipped before they are read."""
    distinct, ranks = np.unique(values, return_inverse=True)
    masses = np.bincount(ranks, weights)
    masses[masses.argmax()] = min(masses.max(), masses.sum() - masses.max())  # often a mere zero
    if not masses.any():
        return
    wide = _narrowest(span, distinct, masses, WIDE_CLIP)
    narrow = _narrowest(span, distinct, masses, NARROW_CLIP)
    for offset, width in [wide, narrow] if narrow[1] <= wide[1] - 2 else [wide]:
        clipped = np.clip(values - offset, 0, (1 << width) - 1)
        per_bit = costs.gate if offset == span.low else costs.half_adder
        cost = per_bit * (span.width - width + 2) * (width < span.width)
        yield Window(wire, offset, width, cost, (clipped << 8 >> width).astype(np.uint8))


def _narrowest(span: Range, distinct: Codes, masses: Array, clip: float) -> tuple[int, int]:
    """The offset and width of the narrowest window that clips no more than this share."""
    below = np.concatenate([[0], np.cumsum(masses)]) / masses.sum()
    for width in range(1, span.width):
        coarse = max(width - 2, 0)  # a round offset is cheap to subtract
        offsets = np.unique(np.minimum(distinct >> coarse << coarse, span.high + 1 - (1 << width)))
        ends = np.searchsorted(distinct, [offsets, offsets + (1 << width)])
        held = below[ends[1]] - below[ends[0]] + 0.01 * (offsets == span.low)
        if held.max() >= 1 - clip:
            return int(offsets[held.argmax()]), width
    return span.low, span.width

"""Blocks that slide a window over an image of words. A signal is an image one row high."""

import math
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit.arrays import Values, magnitude, narrowed
from hdlgen.circuit.blocks.arithmetic import Requantise, WeightedSums
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import Range

# More than any model needs; it keeps a damaged file from asking for all the memory.
MOST_TAPS = 1 << 24


class Window(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a window of `size` slides over an `image` of (height, width, channels).

    `stride` and `dilation` are (down, across), and `padding` is (top, left, bottom, right).
    Images are in row-major order, with the channels last.
    """

    image: tuple[int, int, int]
    size: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    dilation: tuple[int, int] = (1, 1)

    @property
    def places(self) -> tuple[int, int]:
        """The height and the width of the output."""
        room = [
            self.image[axis] + sum(self.padding[axis::2]) - step * (self.size[axis] - 1)
            for axis, step in enumerate(self.dilation)
        ]
        return (room[0] - 1) // self.stride[0] + 1, (room[1] - 1) // self.stride[1] + 1

    def pixels(self) -> NDArray[np.int64]:
        """A row for each place, of the pixels under the window. Padding is height * width."""
        height, width, _ = self.image
        rows, columns = (
            np.add.outer(
                np.arange(count) * self.stride[axis] - self.padding[axis],
                np.arange(self.size[axis]) * self.dilation[axis],
            )
            for axis, count in enumerate(self.places)
        )
        rows, columns = rows[:, None, :, None], columns[None, :, None, :]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        pixels = np.where(inside, rows * width + columns, height * width)
        return pixels.reshape(math.prod(self.places), -1)

    def convolved(self, inputs: Values, fills: Values, weights: Values) -> Values:
        """Sums by place, filter and table row. `weights` are by group, filter, and tap."""
        groups, rows = len(weights), inputs.shape[1]
        pixels = inputs.reshape(-1, self.image[2], rows)
        padded = np.concatenate([pixels, np.broadcast_to(fills[:, None], (1, len(fills), rows))])
        planes = np.ascontiguousarray(padded.reshape(len(padded), groups, -1, rows).swapaxes(0, 1))
        # One place at a time, a patch stays in the cache.
        sums = [weights @ planes[:, at].reshape(groups, -1, rows) for at in self.pixels()]
        return np.array(sums).reshape(len(sums), -1, rows)

    def maxima(self, inputs: Values) -> Values:
        """The largest word under the window, by place and channel."""
        pixels, under = inputs.reshape(-1, self.image[2], inputs.shape[1]), self.pixels()
        # Padding never wins, so it reads a pixel of the same window again.
        under = np.where(under < len(pixels), under, under.min(axis=1, keepdims=True))
        largest = pixels[under[:, 0]]
        for tap in under.T[1:]:
            np.maximum(largest, pixels[tap], out=largest)
        return largest.reshape(-1, inputs.shape[1])


class _Sliding(Block, frozen=True):
    window: Window

    def require_image(self, inputs: Sequence[Range]) -> None:
        window = self.window
        sizes = (*window.image, *window.size, *window.stride, *window.dilation)
        self.require(min(sizes) > 0 and min(window.padding) >= 0, "sizes must be positive")
        self.require(len(inputs) == math.prod(window.image), "the inputs must fill the image")
        self.require(min(window.places) > 0, "the window is larger than the image")
        taps = math.prod([*window.places, *window.size])
        self.require(max(taps, *sizes, *window.padding) <= MOST_TAPS, "the window is too large")


class Convolution(_Sliding, frozen=True, tag="convolution"):
    """An image with a channel for each filter: `(weights . patch + bias) >> shift`, clipped.

    `weights`, `biases` and `shifts` have an entry for each filter. The channels and the filters
    are each cut into `groups` runs, and a filter reads the channels of its own group. Its weights
    are in the order of a patch: by row, column and channel. Padding holds `fills[channel]`.
    """

    weights: tuple[tuple[int, ...], ...]
    biases: tuple[int, ...]
    shifts: tuple[int, ...]
    low: int
    high: int
    fills: tuple[int, ...]
    groups: int = 1

    def patches(self) -> Iterator[list[int]]:
        """The inputs under the window at each place. The fills count as further inputs."""
        channels = self.window.image[2]
        for pixels in self.window.pixels():
            yield np.add.outer(pixels * channels, np.arange(channels)).ravel().tolist()

    def at_one_place(self) -> tuple[WeightedSums, Requantise]:
        """The blocks that turn one of the `patches` into a pixel of the output."""
        filters, channels = len(self.weights), self.window.image[2]
        shape = (math.prod(self.window.size), self.groups, channels // self.groups)
        taps = np.arange(math.prod(shape)).reshape(shape)
        terms = tuple(
            tuple((tap, weight) for tap, weight in zip(own, row, strict=True) if weight)
            for at, row in enumerate(self.weights)
            for own in [taps[:, at * self.groups // filters].ravel().tolist()]
        )
        limits = (self.low,) * filters, (self.high,) * filters
        return WeightedSums(terms, self.biases), Requantise(self.shifts, *limits)

    def accumulator_ranges(self, inputs: Sequence[Range]) -> list[Range]:
        """The range of each output's sum, before the shift."""
        return list(map(Range, *self._sum_ends(inputs).reshape(-1, 2).T.tolist()))

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_image(inputs)
        filters, channels = len(self.weights), self.window.image[2]
        self.require(0 < filters == len(self.biases) == len(self.shifts), "one setting a filter")
        self.require(len(self.fills) == channels, "one fill for each channel")
        self.require(self.groups > 0, "sizes must be positive")
        self.require(channels % self.groups == filters % self.groups == 0, "groups must be equal")
        taps = math.prod(self.window.size) * channels // self.groups
        self.require(all(len(row) == taps for row in self.weights), "one weight for each tap")
        self.require_shifts(self.shifts)
        self.require(self.low <= self.high, "low exceeds high")
        return list(map(Range, *self._requantised(self._sum_ends(inputs)).T.tolist()))

    def evaluate(self, inputs: Values) -> Values:
        return self._requantised(self._sums(inputs, narrowed(self.weights), narrowed(self.biases)))

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        """Every place is priced as one whose words are the widest of their channels."""
        channels, (sums, clip) = self.window.image[2], self.at_one_place()
        widest = [Range.union(inputs[channel::channels]) for channel in range(channels)]
        patch = widest * math.prod(self.window.size)
        one = sums.cost(patch, costs) + clip.cost(sums.ranges(patch), costs)
        pixels = self.window.pixels()
        return one * len(pixels) * float(np.mean(pixels < len(inputs) // channels))

    def _sums(self, inputs: Values, weights: Values, biases: Values) -> Values:
        fills = narrowed(self.fills)
        largest = max(1, magnitude(inputs), magnitude(fills))
        bound = max(1, magnitude(weights)) * largest * weights.shape[1] + magnitude(biases)
        # The fastest type that can't round or overflow.
        types = [(2**24, np.float32), (2**53, np.float64), (2**62, np.int64)]
        exact = next((kind for limit, kind in types if bound < limit), object)
        grouped = weights.reshape(self.groups, -1, weights.shape[1])
        sums = self.window.convolved(*(part.astype(exact) for part in (inputs, fills, grouped)))
        return (sums if exact is object else sums.astype(np.int64)) + biases[:, None]

    def _sum_ends(self, inputs: Sequence[Range]) -> Values:
        ends, weights, biases = narrowed(inputs), narrowed(self.weights), narrowed(self.biases)
        rising = self._sums(ends, np.maximum(weights, 0), biases).astype(object)
        return rising + self._sums(ends[:, ::-1], np.minimum(weights, 0), 0 * biases)

    def _requantised(self, sums: Values) -> Values:
        low, high = narrowed([[self.low], [self.high]])
        clipped = np.minimum(np.maximum(sums >> narrowed(self.shifts)[:, None], low), high)
        return clipped.reshape(-1, sums.shape[2])


class MaxPool(_Sliding, frozen=True, tag="max_pool"):
    """An image of the largest word under the window, for each channel. Padding is ignored."""

    def contenders(self) -> Iterator[list[int]]:
        """The inputs of each output."""
        height, width, channels = self.window.image
        for pixels in self.window.pixels():
            yield from np.add.outer(
                range(channels), pixels[pixels < height * width] * channels
            ).tolist()

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_image(inputs)
        nearest = self.window.pixels().min(axis=1)
        self.require((nearest < math.prod(self.window.image[:2])).all(), "a window is all padding")
        return list(map(Range, *self.window.maxima(narrowed(inputs)).T.tolist()))

    def evaluate(self, inputs: Values) -> Values:
        return self.window.maxima(inputs)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        widths = [span.width * (span.low < span.high) for span in inputs]
        bits = sum(sum(sorted(widths[at] for at in each)[:-1]) for each in self.contenders())
        return bits * (costs.comparator + costs.multiplexer)

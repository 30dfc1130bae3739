"""From a recipe to the nodes that compute it."""

from collections.abc import Callable
from functools import cache
from math import exp
from typing import NamedTuple

from hdlgen.circuit import Range
from hdlgen.learn.binarize import roundest_threshold
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Node, Values
from hdlgen.learn.signal.operations import During, Narrowing, Operations
from hdlgen.learn.signal.recipes import ON_TESTS, Recipe, Stream, Test

# The share of the values that a narrowed word holds without clipping, for each `zoom`.
HELD = (0.998, 0.96, 0.8, 0.55)


class Condition(NamedTuple):
    """A test as a bit, with the stream that it reads and the codes that it compares that with."""

    bit: Node
    stream: Node
    levels: tuple[int, ...]


def quantile(ordered: Array, share: float) -> int:
    return int(ordered[min(int(share * len(ordered)), len(ordered) - 1)])


def narrowing(ordered: Array, span: Range, bits: int, zoom: int) -> Narrowing:
    """The unsigned word that holds most of these values, at an offset that is cheap to take off."""
    tail = (1 - HELD[zoom]) / 2
    return _holding(quantile(ordered, tail), quantile(ordered, 1 - tail), span, bits)


def _holding(low: int, high: int, span: Range, bits: int) -> Narrowing:
    width = max(1, (high - low).bit_length())
    shift = max(0, width - bits)
    if span.low >= 0 and high >> width == 0:
        start = 0
    else:
        # A quarter of the word's range may be lost to the rounding.
        ideal, slack = (low + high + 1 - (1 << width)) // 2, 1 << width >> 3
        ends = (span.clip(ideal - slack), span.clip(max(low, ideal + slack)))
        start = roundest_threshold(span, *ends)
    return shift, start >> shift, Range.of_width(width - shift)


class Features:
    """Builds recipes on the windows of a search, which have `length` positions."""

    def __init__(self, graph: Operations, values: Values, length: int) -> None:
        self.graph, self.values, self.length = graph, values, length
        self.stream: Callable[[Stream, int], Node] = cache(self._stream)
        self.condition: Callable[[Test, int], Condition] = cache(self._condition)

    def register(self, recipe: Recipe) -> Node:
        """The register that holds a recipe's feature after a window."""
        graph, during = self.graph, self.during(recipe)
        if recipe.kind in ON_TESTS:
            bit = self._bit(recipe)
            if recipe.kind in ("first", "last"):
                shift = max(0, (during[1] - during[0] - 1).bit_length() - recipe.bits)
                pool = graph.first_time if recipe.kind == "first" else graph.last_time
                return pool(bit, during, max(shift, recipe.stride.bit_length() - 1))
            return graph.count(bit, during, self._limit(graph.count(bit, during), recipe.zoom))
        word = self.word(recipe)
        if recipe.kind == "octaves":
            word = graph.reached(word, self.octaves(recipe))
            return graph.total(word, during, self._limit(graph.total(word, during), 0))
        if recipe.kind == "sum":
            # Saturating each sample is what makes a sum robust, so the zoom goes there.
            how = narrowing(self.values.sample(word), word.span, recipe.bits, recipe.zoom)
            word = graph.narrowed(word, how)
            return graph.total(word, during, self._limit(graph.total(word, during), 0))
        ordered = self.values.sample(graph.picked(recipe.kind, word, during))
        how = narrowing(ordered, word.span, recipe.bits, recipe.zoom)
        return graph.picked(recipe.kind, word, during, how)

    def measured(self, recipe: Recipe) -> tuple[Node, Array]:
        """A recipe's register, and its value in each window."""
        node = self.register(recipe)
        return node, self.values(node)

    def during(self, recipe: Recipe) -> During:
        """The recipe's positions, such that they hold a sample that its stride keeps."""
        stride, (start, stop) = recipe.stride, recipe.during
        stop = max(stop, stride)
        start = min(start, stop // stride * stride - stride)
        if recipe.kind == "sample":
            # Each sample replaces the one before, so only the end need be decoded.
            return 0, stop
        if recipe.kind not in ON_TESTS and not self.graph.runs_freely:
            # A filter's first outputs say more about its starting state than about the signal.
            start = max(start, min(_settling(recipe.tests[0].stream, stride), stop // 2))
            start = min(start, stop // stride * stride - stride)
        return start, stop

    def word(self, recipe: Recipe) -> Node:
        """The stream that a recipe `ON_WORDS` pools."""
        test = recipe.tests[0]
        word = self.stream(test.stream, recipe.stride)
        return self.size(word, test.stream) if recipe.pools_size else word

    def octaves(self, recipe: Recipe) -> tuple[int, ...]:
        """Powers of two under a size's usual top. Those it reaches make a cheap logarithm."""
        ordered = self.values.sample(self.word(recipe))
        top = max(0, quantile(ordered, HELD[0]).bit_length() - 1 - recipe.zoom)
        count, step = (3, 1 + recipe.bits % 2) if recipe.bits <= 4 else (min(recipe.bits, 7), 1)
        return tuple(1 << power for power in reversed(range(top, -1, -step)[:count]))

    def size(self, word: Node, stream: Stream) -> Node:
        """A stream's distance from its centre."""
        if not stream.filter:
            word = self.centred(word, 10, 0, self.centre(word))
        return self.graph.size(word)

    def centre(self, word: Node) -> int:
        ordered = self.values.sample(word)
        low, high = quantile(ordered, 0.42), word.span.clip(quantile(ordered, 0.58) + 1)
        return roundest_threshold(word.span, low, high)

    def _limit(self, pool: Node, zoom: int) -> int:
        """Where a count or sum may saturate, to spare its top bits."""
        usual = quantile(self.values.sample(pool), 0.97)
        return (1 << max(1, usual.bit_length() - zoom)) - 1

    def centred(self, word: Node, bits: int, zoom: int | None, centre: int | None = None) -> Node:
        """A signed word of at most these bits. With no `zoom` it holds every value seen."""
        if zoom is None:
            low, high = int(self.values(word).min()), int(self.values(word).max())
        else:
            tail = (1 - HELD[zoom]) / 2
            low, high = (quantile(self.values.sample(word), end) for end in (tail, 1 - tail))
        if centre is None:
            _, start, whole = _holding(low, high, word.span, word.span.width + 1)
            width, centre = whole.width, start + (whole.high + 1) // 2
            if width >= word.span.width:
                width, centre = word.span.width, (word.span.full.low + word.span.full.high + 1) // 2
        else:
            width = Range(min(low - centre, -1), max(high - centre, 0)).width
        shift = max(0, width - bits)
        limits = Range.of_width(width - shift, signed=True)
        return self.graph.narrowed(word, (shift, centre >> shift, limits))

    def _stream(self, stream: Stream, stride: int) -> Node:
        graph = self.graph
        word = graph.channels[stream.channel]
        if stream.sign or stream.smoothing or stream.filter:
            word = self.centred(word, stream.bits, stream.zoom)
        if stream.sign:
            other = self.centred(graph.channels[stream.other], stream.bits, stream.zoom)
            word = graph.combined(word, other, (1, stream.sign))
        if stream.smoothing:
            word = graph.average(word, stream.smoothing)
        word = graph.every(word, stride)
        if stream.filter == "high_pass":
            return graph.high_pass(word, stream.lag)
        for _ in range({"change": 1, "bend": 2, "envelope": 1}.get(stream.filter, 0)):
            lag = 1 if stream.filter == "envelope" else stream.lag
            word = graph.combined(word, graph.previous(word, lag), (1, -1))
        if stream.filter == "envelope":
            return graph.envelope(graph.size(word), stream.lag)
        return word

    def _condition(self, test: Test, stride: int) -> Condition:
        graph, word = self.graph, self.stream(test.stream, stride)
        ordered = self.values.sample(word)

        def level(odds: float, share: Callable[[float], float] = float) -> int:
            ends = (share(1 / (1 + exp(side * test.slack - odds))) for side in (1, -1))
            low, high = sorted(quantile(ordered, end) for end in ends)
            low = word.span.clip(low + 1)
            return roundest_threshold(word.span, low, max(low, high))

        levels: tuple[int, ...] = (level(test.level),)
        if test.outside:
            low = level(test.level, lambda p: (1 - p) / 2)
            high = level(test.level, lambda p: (1 + p) / 2)
            levels = min(low, high - 1), high  # a band that holds no value says nothing
            over_low, over_high = (graph.at_least(word, code) for code in levels)
            bit = graph.all_of((graph.all_of((over_low, False), (over_high, True)), True))
        elif test.hysteresis and (low := level(test.level - test.hysteresis)) < levels[0]:
            levels = low, *levels
            bit = graph.hysteresis(*(graph.at_least(word, code) for code in reversed(levels)))
        else:
            bit = graph.at_least(word, levels[0])
        return Condition(graph.previous(bit, test.lag), word, levels)

    def _bit(self, recipe: Recipe) -> Node:
        graph, tests = self.graph, recipe.tests
        literals = [(self.condition(test, recipe.stride).bit, test.negated) for test in tests]
        if recipe.differ and len(tests) == 2:
            literals = [(graph.differ(literals[0][0], literals[1][0]), tests[0].negated)]
        bit = graph.all_of(*literals)
        if recipe.kind == "crossings":
            bit = graph.all_of((bit, False), (graph.previous(bit), True))
        return bit


def _settling(stream: Stream, stride: int) -> int:
    """About how many samples a stream's filters take to forget their start, as a power of two."""
    steps = {"change": stream.lag, "bend": 2 * stream.lag, "high_pass": 2 << stream.lag}
    samples = steps.get(stream.filter, 0) * stride + (2 << stream.smoothing) * (
        stream.smoothing > 0
    )
    return 1 << (samples - 1).bit_length() if samples else 0

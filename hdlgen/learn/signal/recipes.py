"""What a candidate feature is made of. Levels and widths are relative to the data's quantiles, so
a recipe stays sensible when one of its parts is changed."""

from typing import NamedTuple

WHOLE_RAMP = (0.005, 0.995)
ON_TESTS = ("count", "crossings", "first", "last")
ON_WORDS = ("max", "min", "sum", "octaves", "sample")


class Stream(NamedTuple):
    """A channel cut to `bits` bits, plus `sign` times an `other` one, smoothed, and then filtered.

    `zoom` clips the channel's tails, which leaves finer steps; None clips nothing.
    `smoothing` is an average's shift.
    `lag` is the samples that a difference spans, or the shift of a high-pass filter or envelope.
    """

    channel: int
    bits: int = 7
    zoom: int | None = 0
    sign: int = 0
    other: int = 0
    smoothing: int = 0
    filter: str = ""
    lag: int = 1


class Test(NamedTuple):
    """Whether a stream was at least a level `lag` samples ago, or `outside` that level's band.

    `level` is the log-odds of the quantile, and the cheapest code within `slack` of it is used.
    With `hysteresis`, the test stays true until the stream is that much further down.
    """

    stream: Stream
    level: float = 0.0
    slack: float = 0.3
    outside: bool = False
    hysteresis: float = 0.0
    negated: bool = False
    lag: int = 0

    @property
    def complexity(self) -> float:
        options = self.lag, self.hysteresis, self.stream.sign, self.stream.smoothing
        return 0.3 * sum(map(bool, options))


class Recipe(NamedTuple):
    """A pool over every `stride`th position in `during`, and the ramp through which it is read.

    The kinds `ON_TESTS` pool the AND of the `tests`, or with `differ` whether two of them differ.
    Those `ON_WORDS` pool the first test's stream, or its size if that test is `outside`;
    "octaves" always sums the size's logarithm. The
    register has about `bits` bits, and `zoom` makes it saturate sooner. An event's feature may be
    `relative` to its average over events, of that shift, and then `unsigned`. `ramp` has the
    quantiles between which the search's linear model follows the feature.
    """

    kind: str
    tests: tuple[Test, ...]
    during: tuple[int, int]
    stride: int = 1
    differ: bool = False
    bits: int = 4
    zoom: int = 0
    relative: int = 0
    unsigned: bool = False
    ramp: tuple[float, float] = WHOLE_RAMP

    @property
    def pools_size(self) -> bool:
        return self.kind == "octaves" or (self.kind in ON_WORDS and self.tests[0].outside)

    def complexity(self, length: int) -> float:
        """About how many choices were made in it, each of which could fit noise."""
        ends = (self.during[0] > 0) + (self.during[1] < length)
        own = 0.6 * ends + 0.3 * (self.stride > 1) + 0.3 * self.zoom + 0.3 * (self.bits < 3)
        own += sum(end not in WHOLE_RAMP for end in self.ramp) / 4 + (
            self.kind in ("first", "last")
        )
        tests = sum(test.complexity for test in self.tests[: None if self.kind in ON_TESTS else 1])
        return own + tests + len(self.tests) - 1

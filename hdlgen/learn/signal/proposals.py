"""Random recipes, and small random changes to good ones."""

from collections.abc import Sequence
from random import Random

from hdlgen.learn.signal.recipes import ON_TESTS, Recipe, Stream, Test

KINDS = {
    "count": 9,
    "crossings": 2,
    "first": 1,
    "last": 1,
    "max": 2,
    "min": 1,
    "sum": 2,
    "octaves": 2,
    "sample": 3,
}
MOST_TESTS = 3
MOST_LAG = 8
LEVELS = 6.0
RAMP_ENDS = (0.005, 0.05, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 0.95, 0.995)


class Proposer:
    """Draws recipes for windows of `length` positions.

    Half of the parts come from the recipes in `chosen`, whose gates are paid for already. With
    events, filters have `lead` samples in which to settle.
    """

    def __init__(self, channels: int, length: int, seed: int, lead: int | None = None) -> None:
        self.channels, self.length, self.rng = channels, length, Random(seed)
        self.has_events = lead is not None
        self.chosen: Sequence[Recipe] = ()
        self.most_shift = min(5, max(1, (lead or length).bit_length() - 3))
        # A trigger restarts the position, which strides are counted by.
        self.strides = [1 << k for k in range(1 if lead else max(1, length.bit_length() - 3))]

    def recipe(self) -> Recipe:
        rng = self.rng
        kind = rng.choices([*KINDS], [*KINDS.values()])[0]
        is_whole = rng.random() < 0.6 and kind != "sample"
        recipe = Recipe(
            kind,
            (self._test(),),
            (0, self.length) if is_whole else self._part(),
            stride=rng.choice(self.strides) if rng.random() < 0.2 else 1,
            bits=rng.choice((4, 6)) - (kind in ("sum", "octaves")),
            zoom=rng.choice((0, 0, 0, 1)),
        )
        if self.chosen and rng.random() < 0.5:
            model = rng.choice(self.chosen)
            recipe = recipe._replace(tests=(self._borrowed(model),), stride=model.stride)
        if kind == "count" and rng.random() < 0.35:
            recipe = self._joined(recipe)
        if self.has_events and rng.random() < 0.04:
            test = Test(Stream(0), lag=rng.random() < 0.2)
            recipe = Recipe("interval", (test,), (0, self.length), bits=rng.randint(2, 6))
        if self.has_events and rng.random() < (0.7 if recipe.kind == "interval" else 0.25):
            recipe = self._related(recipe)
        return recipe._replace(ramp=self._ramp()) if rng.random() < 0.15 else recipe

    def changed(self, recipe: Recipe) -> Recipe:
        rng, tests = self.rng, list(recipe.tests)
        on_tests = recipe.kind in ON_TESTS
        moves = {"test": 8, "during": 3, "size": 2, "ramp": 2, "kind": 1, "join": 3 * on_tests}
        moves |= {"stride": len(self.strides) > 1, "relative": 2 * self.has_events}
        match rng.choices([*moves], [*moves.values()])[0]:
            case "test":
                at = rng.randrange(len(tests))
                tests[at] = self._changed_test(tests[at], on_tests)
                recipe = recipe._replace(tests=tuple(tests))
            case "during":
                recipe = recipe._replace(during=self._moved(recipe.during))
            case "size":
                bits = min(max(recipe.bits + rng.choice((-1, 0, 1)), 1), 8)
                recipe = recipe._replace(bits=bits, zoom=rng.randrange(4))
            case "ramp":
                recipe = recipe._replace(ramp=self._ramp())
            case "kind":
                kind = rng.choice([*KINDS])
                recipe = recipe._replace(
                    kind=kind, tests=recipe.tests[: None if kind in ON_TESTS else 1]
                )
            case "join":
                recipe = self._joined(recipe)
            case "stride":
                recipe = recipe._replace(stride=rng.choice(self.strides))
            case _:
                recipe = self._related(recipe)
        return self.changed(recipe) if rng.random() < 0.3 else recipe

    def reread(self, recipe: Recipe) -> Recipe:
        """The same register through another ramp."""
        return recipe._replace(ramp=self._ramp())

    def _ramp(self) -> tuple[float, float]:
        low, high = sorted(self.rng.sample(RAMP_ENDS, 2))
        return self.rng.choice([(low, high), (RAMP_ENDS[0], high), (low, RAMP_ENDS[-1])])

    def _related(self, recipe: Recipe) -> Recipe:
        return recipe._replace(
            relative=self.rng.choice((0, 2, 3, 4, 5)), unsigned=self.rng.random() < 0.5
        )

    def _stream(self) -> Stream:
        rng = self.rng
        stream = Stream(rng.randrange(self.channels), *rng.choice(((7, 0), (7, 0), (5, 1))))
        if self.channels > 1 and rng.random() < 0.06:
            stream = self._mixed(stream)
        if rng.random() < 0.1:
            stream = stream._replace(smoothing=rng.randint(1, self.most_shift))
        return self._filtered(stream) if rng.random() < 0.55 else stream

    def _mixed(self, stream: Stream) -> Stream:
        other = self.rng.randrange(self.channels)
        sign = self.rng.choice((-1, 1)) * (other != stream.channel)
        return stream._replace(sign=sign, other=other * abs(sign))

    def _filtered(self, stream: Stream) -> Stream:
        filters = (
            ["change"] * 4 + ["bend", "high_pass", "high_pass"] + ["envelope"] * self.has_events
        )
        name = self.rng.choice(filters)
        if name in ("change", "bend"):
            return stream._replace(filter=name, lag=self.rng.choice((1, 1, 1, 2, 2, 3, 4)))
        return stream._replace(filter=name, lag=self.rng.randint(1, self.most_shift))

    def _test(self, stream: Stream | None = None) -> Test:
        rng = self.rng
        level = round(2 * min(max(rng.gauss(0, 2), -LEVELS), LEVELS)) / 2
        outside, negated = rng.random() < 0.35, rng.random() < 0.3
        hysteresis = rng.choice((0.5, 1.0, 2.0)) * (rng.random() < 0.1)
        return Test(stream or self._stream(), level, 0.3, outside, hysteresis, negated)

    def _borrowed(self, model: Recipe) -> Test:
        """One of a recipe's tests, or a new one on its stream."""
        test = self.rng.choice(model.tests)
        return test if self.rng.random() < 0.3 else self._test(test.stream)

    def _joined(self, recipe: Recipe) -> Recipe:
        """With a test more, often the same at another time; or with one fewer."""
        rng, tests = self.rng, list(recipe.tests)
        if len(tests) == MOST_TESTS or (len(tests) > 1 and rng.random() < 0.5):
            del tests[rng.randrange(len(tests))]
            if rng.random() < 0.5:
                return recipe._replace(tests=tuple(tests))
        models = [recipe, *(other for other in self.chosen if other.stride == recipe.stride)]
        if (draw := rng.random()) < 0.35:
            test = self._test(Stream(rng.randrange(self.channels)))
        else:
            test = self._borrowed(recipe if draw < 0.7 else rng.choice(models))
        is_same = test.stream == tests[0].stream
        lag = rng.choice((1, 1, 2, 2, 3, 4, 6)) if is_same or rng.random() < 0.3 else 0
        tests.append(test._replace(lag=lag, negated=rng.random() < 0.5))
        return recipe._replace(tests=tuple(tests), differ=len(tests) == 2 and rng.random() < 0.3)

    def _changed_test(self, test: Test, is_compared: bool) -> Test:
        rng = self.rng
        draw = rng.random() if is_compared else rng.uniform(0.6, 1)
        if draw < 0.35:
            level = test.level + rng.choice((-1, -0.5, -0.25, 0.25, 0.5, 1))
            slack = rng.choice((0.1, 0.3, 0.6))
            return test._replace(level=min(max(level, -LEVELS), LEVELS), slack=slack)
        if draw < 0.47:
            return test._replace(lag=min(max(test.lag + rng.choice((-2, -1, 1, 2)), 0), MOST_LAG))
        if draw < 0.55:
            return test._replace(negated=not test.negated)
        if draw < 0.6:
            return test._replace(hysteresis=rng.choice((0.0, 0.5, 1.0, 2.0, 3.0)))
        if draw < 0.65:
            return test._replace(outside=not test.outside)
        return test._replace(stream=self._changed_stream(test.stream))

    def _changed_stream(self, stream: Stream) -> Stream:
        rng = self.rng
        match rng.randrange(8 if self.channels > 1 else 6):
            case 0:
                return stream._replace(bits=min(max(stream.bits + rng.choice((-1, 1)), 2), 9))
            case 1:
                return stream._replace(zoom=rng.randrange(3))
            case 2:
                return self._filtered(stream)
            case 3:
                return stream._replace(smoothing=rng.randint(0, self.most_shift))
            case 4:
                return Stream(stream.channel)
            case 5:
                return rng.choice(rng.choice(self.chosen).tests).stream if self.chosen else stream
            case 6:
                return stream._replace(channel=rng.randrange(self.channels), sign=0, other=0)
        return self._mixed(stream)

    def _part(self) -> tuple[int, int]:
        """Positions whose ends are round, and so cheap to decode."""
        step = 1 << self.rng.randrange(max(1, (self.length - 1).bit_length()))
        start = self.rng.randrange(0, self.length, step)
        stop = min(self.length, start + step * self.rng.choice((1, 1, 2, 3, 4)))
        return (0 if self.rng.random() < 0.2 else start), stop

    def _moved(self, during: tuple[int, int]) -> tuple[int, int]:
        rng, ends = self.rng, list(during)
        if rng.random() < 0.15:
            return 0, self.length
        step = 1 << rng.randrange(max(1, (ends[1] - ends[0]).bit_length() - 1, rng.randrange(4)))
        way = rng.choice((-1, 1))
        for side in rng.choice(((0,), (1,), (0, 1))):
            ends[side] = (ends[side] // step + way) * step
        stop = min(max(ends[1], 1), self.length)
        return min(max(ends[0], 0), stop - 1), stop

"""Some small circuits, for tests of everything that follows learning."""

from hdlgen.circuit import (
    Accumulator,
    Average,
    Builder,
    ClassOutput,
    Clauses,
    Counter,
    Delay,
    Encoding,
    Feature,
    FrontEndBuilder,
    Magnitudes,
    NumberColumn,
    Peak,
    Requantise,
    Thresholds,
    Trigger,
    ValueOutput,
    WeightedSums,
    WindowCounter,
)
from hdlgen.circuit.names import PortNamer


def encoding_of(spans):
    """Whole numbers that reach their ports unchanged, from `{column: (low, high)}`."""
    namer = PortNamer(spans, ("label", "value"))
    return Encoding(
        tuple(
            NumberColumn(
                name=name, port=namer.column(name), low=low, high=high, fill=low, seen=(low, high)
            )
            for name, (low, high) in spans.items()
        )
    )


def scorecard(oldest=65, names=("age", "urea", "systolic"), classes=("home", "admit")):
    """The second class where at least two of three signs are present."""
    builder = Builder(encoding_of(dict(zip(names, [(0, 127), (0, 31), (0, 255)], strict=True))))
    tests = builder.add("tests", Thresholds((oldest, 8, 110)), range(3))
    signs = builder.add("signs", Clauses(((0,), (2,), (5,))), tests)
    points = builder.add("points", WeightedSums.dense([[1, 1, 1]], [-1]), signs)
    return builder.finish("rules", builder.decide(points), ClassOutput(classes))


def difference():
    """A regression with a signed result: `3 * a - 5 * b + 1`."""
    builder = Builder(encoding_of({"a": (-8, 7), "b": (0, 7)}))
    (total,) = builder.add("total", WeightedSums.dense([[3, -5]], [1]), range(2))
    return builder.finish("tsetlin", total, ValueOutput())


def movement(length=12):
    """A signal circuit on a signed and an unsigned channel, with every kind of pool."""
    front = FrontEndBuilder(encoding_of({"ax": (-128, 127), "light": (0, 63)}))
    front.add("window", WindowCounter(length))
    (over,) = front.add("over", Thresholds((16,)), [0])
    (was_over,) = front.add("was_over", Delay(), [over])
    (rises,) = front.add("rises", Clauses(((0, 3),)), [over, was_over])
    (crossings,) = front.add("crossings", Counter(3), [rises])
    (coarse,) = front.add("coarse", Requantise((3,), (-16,), (15,)), [0])
    _, change = front.add("average", Average(2), [coarse])
    (size,) = front.add("size", Magnitudes(), [change])
    late = (length // 2, length)
    (activity,) = front.add("activity", Accumulator(0, 127, during=late), [size])
    (brightest,) = front.add("brightest", Peak(), [1])
    meaning = "rises of `ax` to 16 or more"
    front.add_feature("ax_crossings", Feature(crossings, 0, meaning, 0, 0, None, (16,)))
    meaning = "sum of the size of high-passed `ax` in the second half of the window"
    front.add_feature("ax_activity", Feature(activity, 3, meaning, 0, size, late), unit=8)
    front.add_feature("light_max", Feature(brightest, 2, "maximum of `light`", 1, 1))
    builder = front.finish()
    scores = WeightedSums.dense([[0, 0, 1], [4, 0, 0], [0, 2, 0]], [-4, 0, 0])
    label = builder.decide(builder.add("scores", scores, range(3)))
    return builder.finish("signal", label, ClassOutput(("still", "walk", "shake")))


def pulses(delay=1):
    """A signal circuit with a trigger: a pulse is `large`, `early` or `usual`."""
    front = FrontEndBuilder(encoding_of({"volts": (-128, 127)}))
    (size,) = front.add("size", Magnitudes(), [0])
    (envelope,) = front.add("envelope", Peak(decay=4, kept=True), [size])
    (excess,) = front.add("excess", WeightedSums.dense([[2, -1]], [0]), [size, envelope])
    tests = front.add("tests", Thresholds((24, 1)), [size, excess])
    passes = front.add("passes", Clauses(((0, 2),)), tests)
    position, _, fired, _ = front.add("trigger", Trigger(6, 8, 63, delay), passes)
    (interval,) = front.add("interval", Delay(), [position, fired])
    (height,) = front.add("height", Peak(during=(0, 6)), [size])
    front.add_feature("interval", Feature(interval, 2, "samples since the last event"), offset=1)
    meaning = "maximum of the size of `volts` after the trigger"
    front.add_feature("volts_max", Feature(height, 4, meaning, 0, size, (0, 6)))
    builder = front.finish(rate=100.0, pretrigger=4)
    tests = builder.add("tests", Thresholds((5, 6)), range(2))
    scores = builder.add("scores", WeightedSums.dense([[1, 0], [-1, 0], [0, 2]], [0, 1, 0]), tests)
    classes = ClassOutput(("usual", "early", "large"))
    return builder.finish("signal", builder.decide(scores), classes)


def files_in(folder):
    """Everything below a folder, hidden files too, by name."""
    paths = sorted(folder.rglob("*"))
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in paths}

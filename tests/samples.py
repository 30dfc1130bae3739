"""Some small circuits, for tests of everything that follows learning."""

from hdlgen.circuit import (
    Builder,
    ClassOutput,
    Clauses,
    Encoding,
    NumberColumn,
    Thresholds,
    ValueOutput,
    WeightedSums,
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


def files_in(folder):
    """Everything below a folder, hidden files too, by name."""
    paths = sorted(folder.rglob("*"))
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in paths}

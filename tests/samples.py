"""A generated table and some small circuits, for tests of everything that follows learning."""

import numpy as np
import pandas as pd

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


def patients(rows=400, seed=0):
    """Made-up patients, whose risk rises with age and urea and falls with blood pressure."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 96, rows),
            "sex": rng.choice(["female", "male"], rows),
            "urea": rng.gamma(4, 1.8, rows).round(1),
            "systolic": rng.normal(125, 22, rows).round().astype(int),
            "haemoglobin": rng.normal(13.2, 1.8, rows).round(1),
        }
    )
    risk = (table.age - 62) / 14 + (table.urea - 7) / 2.5 - (table.systolic - 125) / 18
    table["outcome"] = np.where(risk + rng.normal(0, 0.5, rows) > 0.3, "admit", "home")
    table.loc[rng.random(rows) < 0.08, "haemoglobin"] = np.nan
    return table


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

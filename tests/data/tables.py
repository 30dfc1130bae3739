"""Generated tables, and a small circuit over them, for the tests of reading."""

import numpy as np
import pandas as pd

from hdlgen.circuit import Builder, Thresholds
from hdlgen.data.encoders import fit_encoding
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset, remember_reading


def patients(rows=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "sex": rng.choice(["female", "male"], rows),
            "urea": np.where(np.arange(rows) % 7 == 3, np.nan, rng.uniform(1, 20, rows).round(1)),
            "base excess": rng.normal(0, 3, rows).round(2),
            "outcome": rng.choice(["admit", "home"], rows),
        }
    )


def saved(folder, content, name="table.csv"):
    """Write a DataFrame, text or bytes."""
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(folder, content, name="table.csv", **options):
    return read_dataset(saved(folder, content, name), TableOptions(**options))[0]


def with_cells(frame, column, cells):
    """The frame with some cells, by row, replaced."""
    frame = frame.astype({column: object})
    frame.loc[list(cells), column] = list(cells.values())
    return frame


def age_circuit(data, **options):
    """A circuit whose output code is 1 where the first column's code is at least 50."""
    builder = Builder(fit_encoding(data.features, output_port=data.output.port, image=data.image))
    (old,) = builder.add("old", Thresholds((50,)), [0])
    return remember_reading(builder.finish("rules", old, data.output), TableOptions(**options))

"""Raw values for teachers: of real rows, for the float models, and of codes, for a user's model."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Codes, Encoding, NumberColumn
from hdlgen.data.scales import fullest_code
from hdlgen.learn.api import encode_without

COARSE_SHARE = 0.05


class RawValues:
    """`rounded` has the columns in which the encoding changes some training value.

    `is_coarse` says that some code merges so many values that its middle can't stand for them.
    """

    def __init__(self, encoding: Encoding, training: pd.DataFrame, hidden: Collection[str]) -> None:
        self.encoding, self.hidden = encoding, hidden
        self.rounded: list[NumberColumn] = []
        self.is_coarse = False
        for column in encoding.columns:
            if isinstance(column, NumberColumn) and column.name not in hidden:
                values = column.numbers(training[column.name])
                codes = column.steps(values).clip(column.low, column.high)
                if (np.abs((values - column.offset) / column.step - codes) > 1e-3).any():
                    self.rounded.append(column)
                    self.is_coarse |= bool(fullest_code(column, values)[0] > COARSE_SHARE)

    def unrounded(self, rows: pd.DataFrame) -> NDArray[Any]:
        """Codes, but raw values where those differ, scaled so that a step's middle is its code."""
        codes, wires = encode_without(self.encoding, rows, self.hidden), self.encoding.wires
        if not self.rounded:
            return codes
        is_wide = any(port.span.width > 20 for port in self.encoding.ports)
        found = codes.astype(np.float64 if is_wide else np.float32)
        for column in self.rounded:
            values = column.numbers(rows[column.name]).clip(*column.seen)
            scaled = (values - column.offset) / column.step - (0 if column.grid else 0.5)
            found[:, wires[column.port]] = np.where(np.isnan(values), column.fill, scaled)
        return found


def raw_rows(encoding: Encoding, codes: Codes) -> pd.DataFrame:
    """Cells that have these codes, from just below each step's middle, where a tree may split."""
    cells: dict[str, pd.Series] = {}
    for column in encoding.columns:
        own = codes[:, [encoding.wires[port.name] for port in column.ports]]
        if isinstance(column, NumberColumn):
            middle = 0 if column.grid or (column.whole and column.step == 1) else 0.45
            series = pd.Series(
                (column.offset + (own[:, 0] + middle) * column.step).clip(*column.seen)
            )
        elif isinstance(column, CategoryColumn):
            series = pd.Series(own[:, 0]).map(dict(enumerate(column.categories)))
        else:
            cells[column.name] = pd.Series(
                [" ".join(np.compress(row, column.words)) for row in own]
            )
            continue
        cells[column.name] = series.mask(own[:, 1] == 1) if column.flag else series
    return pd.DataFrame(cells)

"""Rows for a circuit, from a file that was read or from Python, in one form."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from hdlgen.circuit import Circuit, ClassOutput, NumberColumn
from hdlgen.circuit.columns import category_text, sentinel_numbers, sentinels
from hdlgen.data.dataset import Dataset
from hdlgen.data.reading import Rows
from hdlgen.errors import InputError, unknown_name


class GivenRows:
    """`X` is a file's `Rows`, a DataFrame or an array. `features` are the circuit's columns."""

    def __init__(self, circuit: Circuit, X: Any) -> None:
        self._circuit, self._given = circuit, X
        self.features = X.features if isinstance(X, Rows) else _features(circuit, X)

    @classmethod
    def one(cls, circuit: Circuit, row: Any) -> "GivenRows":
        """A dict, a Series, a sequence of cells, or a table with one row."""
        if isinstance(row, Mapping | pd.Series):
            row = pd.DataFrame([dict(row)])
        elif not isinstance(row, pd.DataFrame):
            row = np.asarray(row, object).reshape(1, -1)
        if len(row) != 1:
            raise InputError(f"row must be one row, not {len(row):,}; choose one with X.iloc[0]")
        return cls(circuit, row)

    def labelled(self, y: Any = None) -> Dataset:
        """The rows with their labels: `y`, or else the table's column that was learned."""
        output, X = self._circuit.output, self._given
        if isinstance(X, Rows):
            return X.labelled("; name the column with --label")
        if y is None and not (isinstance(X, pd.DataFrame) and output.column in X.columns):
            raise InputError("X has no column of labels; give them as y")
        labels = self._values("y", X[output.column] if y is None else y)
        if labels.isna().any():
            raise InputError(f"y is NaN or None in {labels.isna().sum()} rows; leave them out")
        if isinstance(output, ClassOutput):
            positions, distinct = pd.factorize(labels)
            codes = np.array([output.index(label) for label in distinct], np.int64)
            return Dataset(self.features, codes[positions], output)
        values = pd.to_numeric(labels, errors="coerce").to_numpy(np.float64)
        if not np.isfinite(values).all():
            raise InputError("this circuit predicts a value, so y must hold finite numbers")
        return Dataset(self.features, values, output)

    def column(self, given: Any, parameter: str) -> pd.Series:
        """Any column by its name, or a value for each row, as text with NaN where missing."""
        X = self._given
        if isinstance(given, str) and isinstance(X, Rows):
            return X.categories(given)
        if isinstance(given, str):
            table = self.features if given in self.features else X
            if given not in getattr(table, "columns", ()):
                raise unknown_name("column", given, getattr(X, "columns", self.features))
            given = table[given]
        return self._values(parameter, given).astype(object).map(category_text, na_action="ignore")

    def has(self, name: str) -> bool:
        X = self._given
        return name in (X.table if isinstance(X, Rows) else getattr(X, "columns", self.features))

    def _values(self, parameter: str, given: Any) -> pd.Series:
        values, rows = np.asarray(given, object), len(self.features)
        if values.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"{parameter} needs one value for each of {rows:,} rows, not {values.shape}"
            )
        return pd.Series(values.ravel(), self.features.index)


def _features(circuit: Circuit, X: Any) -> pd.DataFrame:
    """As a file's reader gives them: numbers as floats, and sentinels as missing cells."""
    encoding, columns = circuit.encoding, {}
    if isinstance(X, str | PathLike):
        raise InputError("X must be the rows, not a path; read the file, as with pandas.read_csv")
    frame = circuit.checked(X).reset_index(drop=True)
    if frame.empty:
        raise InputError("X has no rows")
    for column in encoding.columns:
        cells, values = frame[column.name], sentinels(encoding.missing, column.name)
        cells = cells.mask(cells.isin([*values, *sentinel_numbers(values)]))
        columns[column.name] = column.numbers(cells) if isinstance(column, NumberColumn) else cells
    return pd.DataFrame(columns)

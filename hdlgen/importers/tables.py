"""Match a user's table to a model: find its columns, and spell its cells as they were trained."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit.columns import category_text
from hdlgen.data.arrays import features_from_array
from hdlgen.errors import InputError, listed
from hdlgen.importers.features import CategoryFinder, Feature, by_column, cells_of

# The names of the columns that a model reads, and how many it takes by position, as far as known.
Wanted = tuple[Sequence[str] | None, int | None]


def matched(table: pd.DataFrame, names: Sequence[str] | None, count: int | None) -> pd.DataFrame:
    """The model's columns in its own order: by name if both have names, else as they stand."""
    has_names = any(isinstance(name, str) for name in table.columns)
    if names is not None and has_names:
        table = table.rename(columns=str)
        found = {name: _column_for(name, table.columns) for name in names}
        if absent := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"the model reads columns that the table lacks: {listed(absent)}; "
                f"the table has {listed(table.columns)}"
            )
        return table[list(found.values())]
    count = count if names is None else len(names)
    if count not in (None, table.shape[1]):
        if window := table.attrs.get("signal"):
            raise InputError(
                f"the model reads {count} values, but a window of {window[0]} samples has "
                f"{table.shape[1]}; give the window and the channels that it was trained on"
            )
        raise InputError(
            f"the model reads {count} columns, which are matched by position, but the table has "
            f"{table.shape[1]}; keep only the model's columns, in its order, and if one is the "
            "label, drop it (on the command line, name it with --label)"
        )
    if has_names:
        return table.rename(columns=str)
    numbered = [f"x{index}" for index in range(table.shape[1])]
    return table.set_axis(numbered if names is None else list(names), axis=1)


def _column_for(name: str, columns: pd.Index) -> str | None:
    """LightGBM and skl2onnx store "a b" as "a_b", so a name may match only in that form."""
    if name in columns:
        return name
    close = [column for column in columns if _tidy(column) == _tidy(name)]
    return close[0] if len(close) == 1 else None


def _tidy(name: str) -> str:
    return re.sub(r"\W+", "_", name.strip()).lstrip("_")


def layouts(table: pd.DataFrame, channels_first: bool) -> list[NDArray[np.int64]]:
    """The ways in which a network may take a row, the likeliest first: each column's place.

    An array's own shape comes first. Files hold images and signals with their channels last.
    """
    flat = np.arange(table.shape[1])
    own = [flat.reshape(shape)] if (shape := table.attrs.get("shape")) else []
    if not (shape := table.attrs.get("image") or table.attrs.get("signal") or shape):
        return [flat, flat[None]]
    last = flat.reshape(shape)
    first = np.moveaxis(last, -1, 0)
    others = [first, last, flat] if channels_first else [flat, last, first]
    return [*own, *others, last[None], last[..., None], last.squeeze(), last.squeeze().T]


def plain_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The table as the rest of hdlgen holds one: each column is float64 or text."""
    columns = {name: cells_of(column) for name, column in table.items()}
    return features_from_array(pd.DataFrame(columns)).set_axis(table.index)


def features_of(table: pd.DataFrame) -> list[Feature]:
    return [Feature.of(column) for _, column in table.items()]


def as_trained(
    rows: pd.DataFrame, table: pd.DataFrame, features: Iterable[Feature]
) -> pd.DataFrame:
    """The columns of `table` from these rows, in the types that the model's library expects."""
    readers = by_column(features)
    columns = {
        name: _as_trained(rows[name], table[name].dtype, readers.get(name, [])) for name in table
    }
    return pd.DataFrame(columns, index=rows.index)


def _as_trained(column: pd.Series, dtype: object, readers: list[Feature]) -> pd.Series:
    if not readers:
        keeps_type = dtype == np.float32 or isinstance(dtype, pd.CategoricalDtype)
        return column.astype(dtype) if keeps_type else column
    reader, cells = max(readers, key=lambda feature: len(feature.categories)), cells_of(column)
    has_words = cells.dtype == object or any(isinstance(item, str) for item in reader.categories)
    if not (has_words or reader.categorical):
        return pd.Series(cells, column.index, dtype=np.float32 if dtype == np.float32 else float)
    places = CategoryFinder(reader.categories).find(cells)
    if reader.categorical:
        return pd.Series(pd.Categorical.from_codes(places, list(reader.categories)), column.index)
    spelled = [
        reader.blank if missing else reader.categories[place] if place >= 0 else category_text(cell)
        for cell, place, missing in zip(cells, places, pd.isna(cells), strict=True)
    ]
    return pd.Series(spelled, column.index, dtype=object)

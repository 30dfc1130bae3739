"""Choose the columns to learn from, and give each its type."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hdlgen.circuit.columns import sentinel_column
from hdlgen.data.cells import Cells, merge_spellings
from hdlgen.data.options import TableOptions
from hdlgen.data.screening import reason_to_drop, warn_of_odd_columns, warn_of_sentinels
from hdlgen.data.table import Table
from hdlgen.errors import InputError
from hdlgen.progress import log, track


def choose_features(
    table: Table, options: TableOptions, label: str | None, learning: bool = True
) -> pd.DataFrame:
    """The feature columns in the file's order. They are taken out of `table`, to save memory.

    Unless they are for `learning`, a trained model has settled which are read, and as what.
    """
    columns: dict[str, Any] = {}
    absent: set[str] = set()
    for name in track(_names(table, options, label), "reading columns"):
        cells = Cells(table, name, options)
        if name in options.text:
            columns[name] = cells.text()
        elif name in options.categorical:
            columns[name] = cells.categories()
        elif isinstance(typed := cells.typed(), pd.Series):
            columns[name] = merge_spellings(typed, name, "--categorical keeps them apart")
        else:
            columns[name] = typed
            absent |= cells.ambiguous_missing_words() if np.isnan(typed).any() else set()
        del table.columns[name]
        pa.default_memory_pool().release_unused()
    # A word such as "None" among numbers shows how the whole file spells a missing cell.
    for name, column in columns.items() if absent else ():
        if isinstance(column, pd.Series) and column.notna().all() and not column.eq("+").any():
            columns[name] = column.mask(column.isin(absent))
    features = pd.DataFrame(columns)
    if not table.raw:
        guessed = features.drop(columns=[*options.text, *options.categorical], errors="ignore")
        warn_of_sentinels(guessed)
        if learning:
            warn_of_odd_columns(guessed)
    return features


def image_of(table: Table, features: pd.DataFrame) -> tuple[int, int, int] | None:
    """The shape of the images, if the features are still all of their pixels."""
    height, width, channels = table.image or (0, 0, 0)
    return table.image if height * width * channels == features.shape[1] else None


def _names(table: Table, options: TableOptions, label: str | None) -> list[str]:
    insisted = {*options.features, *options.categorical, *options.text}
    table.require(*options.drop, *options.features, *options.categorical, *options.text)
    table.require(*map(sentinel_column, options.missing))
    flags = {"--drop": options.drop, "--features": options.features, "--text": options.text}
    for flag, named in flags.items():
        if label in named:
            raise InputError(f"{flag} names the label, {label!r}; choose another with --label")
    if options.group is not None and options.group == label:
        raise InputError(f"--group names the label, {label!r}; name the patient's column instead")
    unwanted = {label, *options.drop, *({options.group} - insisted)}
    wanted = {*options.features, *options.text} if options.features else table.columns
    names, reasons = [], []
    for name in (name for name in table.columns if name in wanted and name not in unwanted):
        reason = not (table.raw or name in insisted) and reason_to_drop(name, table.columns[name])
        if reason:
            reasons.append(f"column {name!r} is left out: {reason}. --features can keep it")
        else:
            names.append(name)
    if not names:
        raise InputError("; ".join([f"{table.source} has no column to learn from", *reasons[:3]]))
    for reason in reasons:
        log.warning("%s", reason)
    return names

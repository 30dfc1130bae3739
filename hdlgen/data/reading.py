"""Read a user's file: to learn from, or to put through a circuit."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Circuit, NumberColumn, Output
from hdlgen.circuit.unusual_cells import log_warnings
from hdlgen.data.cells import Cells, merge_spellings
from hdlgen.data.dataset import Dataset
from hdlgen.data.features import choose_features, image_of
from hdlgen.data.files import open_tables
from hdlgen.data.labels import has_label, known_labels, learn_labels
from hdlgen.data.matching import find_label, match_columns
from hdlgen.data.options import TableOptions
from hdlgen.data.screening import warn_of_leaks
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed
from hdlgen.progress import log

# How to read each column: as numbers (float), as free text (str), or as these categories.
Kinds = dict[str, type | tuple[str, ...]]
_NOTE = re.compile(r"[:=]| .*\d|^(notes?|comments?|remarks?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Rows:
    """A file's rows for a circuit. `features` are the circuit's columns, ready to encode."""

    features: pd.DataFrame
    _source: Table
    _label: str | None
    _output: Output
    _options: TableOptions

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every column, as the user wrote it."""
        return self.written(list(self._source.columns))

    @cached_property
    def targets(self) -> NDArray[Any] | None:
        """Class indices or values; -1 or NaN in a row with no label; None with no label column.

        A label that is not among the circuit's classes is an error only once this is asked for.
        """
        if self._label is None:
            return None
        return known_labels(Cells(self._source, self._label, self._options), self._output)

    def written(self, names: list[str]) -> pd.DataFrame:
        """These columns, as the user wrote them."""
        columns = {name: self._source.cells(name).to_pandas() for name in names}
        return pd.DataFrame(columns, self.features.index)

    def categories(self, name: str) -> pd.Series:
        """Any column of the file as tidy text, with NaN where missing."""
        cells = Cells(self._source, name, self._options).categories()
        return merge_spellings(cells, name, "Rename them to keep them apart")

    def labelled(self, remedy: str = "") -> Dataset:
        """The rows that have a label. `remedy` ends the error for a file with no label column."""
        source = self._source.source
        if self.targets is None:
            name = f" {self._output.column!r}" if self._output.column else ""
            raise InputError(f"{source} lacks the label column{name}{remedy}")
        return _labelled(Dataset(self.features, self.targets, self._output), source)


def read_dataset(path: Path | None, options: TableOptions) -> tuple[Dataset, Dataset | None]:
    """The rows to learn from, and the test rows if the file keeps some apart."""
    options.require_table()
    table, *tests = [_breast_cancer()] if path is None else open_tables(path, options)
    _drop_empty_tail(table, options)
    label = options.label or table.label or ("" if table.raw else list(table.columns)[-1])
    if not label:
        raise InputError(f"{table.source} has no labels; add an array y, or y_train")
    if len(table.columns) == 1:
        raise InputError(
            f"{table.source} has only one column, {label[:60]!r}, but needs a label and something "
            "to learn it from; if its cells were not split, give the right --separator"
        )
    if options.label is None and table.label is None:
        log.info("the label is the last column, %r; choose another with --label", label)
    targets, output = learn_labels(Cells(table, label, options))
    groups = row_groups(table, options)
    features = choose_features(table, options, label)
    features.index = table.row_numbers(np.arange(len(features)))
    data = Dataset(features, targets, output, groups, image_of(table, features))
    data = _labelled(data, table.source)
    if not table.raw:
        warn_of_leaks(data)
    labelled_tests = [test for test in tests if test.label]
    return data, _test_rows(labelled_tests[0], data, options) if labelled_tests else None


def read_test(path: Path, like: Dataset, options: TableOptions) -> Dataset:
    """Rows to score on, with the columns and classes of the training rows."""
    return _test_rows(_last_table(path, options, list(like.features)), like, options)


def read_features(path: Path, options: TableOptions) -> pd.DataFrame:
    """The columns other than the label, if one is named. `attrs["image"]` is an image's shape."""
    options.require_table()
    table = open_tables(path, options)[0]
    table.require(options.label)
    features = choose_features(table, options, options.label or table.label, learning=False)
    if image := image_of(table, features):
        features.attrs["image"] = image
    return features


def read_rows(
    path: Path,
    circuit: Circuit,
    options: TableOptions,
    every_row: bool = True,
    row: int | None = None,
) -> Rows:
    """Rows for a circuit, read with the choices that it was built with.

    A caller that only scores the labelled rows has no need of `every_row`. One that answers a
    single `row` isn't told of the others' unusual cells.
    """
    if circuit.front_end:
        from hdlgen.data.signal_rows import read_signal_rows

        return read_signal_rows(path, circuit, options)
    options.require_table()
    encoding = circuit.encoding
    options = replace(
        options,
        missing=(*encoding.missing, *options.missing),
        censored=options.censored or encoding.censored,
    )
    kinds: Kinds = {
        column.name: column.categories
        if isinstance(column, CategoryColumn)
        else (float if isinstance(column, NumberColumn) else str)
        for column in encoding.columns
    }
    table, optional = _last_table(path, options, list(kinds), every_row), circuit.optional_columns
    rows = _rows(table, kinds, circuit.output, encoding.image, options, optional)
    answered = rows.features if row is None else rows.features[row : row + 1]
    log_warnings(encoding.input_warnings(answered, optional=optional))
    if every_row:
        encoding.require_accepted(answered, lambda at: table.place(at + (row or 0)))
    return rows


def remember_reading(circuit: Circuit, options: TableOptions) -> Circuit:
    """The circuit, with the options `missing` and `censored` saved in its encoding."""
    encoding = msgspec.structs.replace(
        circuit.encoding, missing=tuple(options.missing), censored=options.censored
    )
    return msgspec.structs.replace(circuit, encoding=encoding)


def _drop_empty_tail(table: Table, options: TableOptions) -> None:
    """Names at the end of a header with nothing under them are notes, and not columns."""
    asked = {options.label, options.group, *options.features, *options.drop, *options.categorical}
    notes = []
    while table.lines is not None and len(table.columns) > 2:
        name, cells = next(reversed(table.columns.items()))
        if name in asked or name in options.text or pc.any(pc.not_equal(cells, "")).as_py():
            break
        if options.label is None and not _NOTE.search(name):  # it may be the label, left blank
            break
        notes.append(name)
        del table.columns[name]
    if notes:
        log.warning("%s: left out %s, with no data below", table.source, listed(notes[::-1], 4))


def _breast_cancer() -> Table:
    from sklearn.datasets import load_breast_cancer

    log.warning("no DATA was given, so this uses scikit-learn's breast-cancer table")
    bunch = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in bunch.feature_names]
    columns = dict(zip(names, bunch.data.T, strict=True))
    columns["diagnosis"] = bunch.target_names[bunch.target].tolist()
    cells = {name: pa.chunked_array([column]) for name, column in columns.items()}
    return Table("the breast-cancer table", cells, label="diagnosis")


def row_groups(table: Table, options: TableOptions) -> NDArray[np.int64] | None:
    if options.group is None:
        return None
    names = Cells(table, options.group, options).categories()
    groups = pd.factorize(names.str.casefold())[0]
    if (alone := groups < 0).any():
        log.warning("%d rows have no %r, so each is a group alone", alone.sum(), options.group)
        groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    if groups.max() == 0:
        raise InputError(f"--group {options.group!r} has one value, so no rows could be held out")
    return groups


def _labelled(data: Dataset, source: str) -> Dataset:
    kept = has_label(data.targets)
    if not kept.any():
        raise InputError(f"{source}: the label {data.output.column!r} is missing in every row")
    if kept.all():
        return data
    log.warning(
        "%s: left out %d of %d rows, which have no label in column %r",
        *(source, (~kept).sum(), len(kept), data.output.column),
    )
    return data.take(np.flatnonzero(kept))


def _last_table(
    path: Path, options: TableOptions, expected: list[str], every_row: bool = False
) -> Table:
    *others, table = open_tables(path, options, expected, every_row)
    if others:
        log.info("using the test rows of %s", table.source)
    return table


def _test_rows(table: Table, like: Dataset, options: TableOptions) -> Dataset:
    kinds: Kinds = {}
    for name, cells in like.features.items():
        if pd.api.types.is_numeric_dtype(cells):
            kinds[name] = float
        else:
            kinds[name] = str if name in options.text else tuple(cells.dropna().unique())
    rows = _rows(table, kinds, like.output, like.image, replace(options, label=None))
    return replace(rows.labelled(", which a test file needs"), image=like.image)


def _rows(
    table: Table,
    kinds: Kinds,
    output: Output,
    image: tuple[int, ...] | None,
    options: TableOptions,
    optional: Collection[str] = (),
) -> Rows:
    if image and table.image and image != table.image:
        raise InputError(f"{table.source} holds images of shape {table.image}, not {image}")
    table.require(options.label)
    table = match_columns(table, list(kinds), options.label or output.column, optional)
    columns: dict[str, Any] = {}
    for name, kind in kinds.items():
        if name not in table.columns:
            columns[name] = np.full(len(table), np.nan)
            continue
        cells = Cells(table, name, options)
        if isinstance(kind, tuple):
            columns[name] = cells.categories(kind)
        else:
            columns[name] = cells.numbers() if kind is float else cells.text()
    label = options.label or find_label(table, list(kinds), output)
    return Rows(pd.DataFrame(columns), table, label, output, options)

"""Images, or rows of numbers, from a NumPy `.npz` archive. Nothing is ever unpickled."""

import math
import tokenize
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hdlgen.data.limits import check_shape, check_size
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed

MOST_CHANNELS = 4


def read_npz(path: Path) -> list[Table]:
    """The training rows, and the test rows if the archive has both."""
    return [_table(*part) for part in _parts(path, "x", "y")]


def read_windows(path: Path) -> list[tuple[Table, NDArray[Any]]]:
    """The same for a signal: each part's windows, after a table of their `label` and `group`."""
    found = []
    for source, x, y, groups, classes in _parts(path, "x", "y", "groups"):
        count = len(np.atleast_1d(x))
        table = Table(source, {"window": pa.chunked_array([np.arange(count)])}, raw=True)
        if groups is not None:
            table.columns["group"] = _cells(_one_each(source, count, groups, "groups"))
        found.append((_with_labels(table, y, classes), x))
    return found


def _parts(path: Path, *names: str) -> list[tuple[Any, ...]]:
    """For each part: how to call it, its arrays of these names or None, and `classes`."""
    with zipfile.ZipFile(path) as archive:
        check_size(str(path), sum(member.file_size for member in archive.infolist()))
        members = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}

        def array(key: str) -> NDArray[Any] | None:
            return _array(archive, members[key], path) if key in members else None

        tables = [
            (f"{path} (x{part})", *(array(f"{name}{part}") for name in names), array("classes"))
            for part in ("_train" if "x_train" in members else "", "_test")
            if f"x{part}" in members
        ]
    if not tables:
        raise InputError(
            f"{path} holds {listed(members) or 'nothing'}; hdlgen needs arrays named x and y, "
            "or x_train, y_train, x_test and y_test"
        )
    return tables


def image_shape(source: str, shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    """(height, width, channels) of one row of an array with this shape; None for a flat row."""
    match shape[1:]:
        case (_,):
            return None
        case (height, width):
            return height, width, 1
        case (height, width, channels) if channels <= MOST_CHANNELS:
            return height, width, channels
        case (1, height, width):
            return height, width, 1
    raise InputError(
        f"{source} has the shape {shape}; it must be (rows, columns), (rows, height, width) or "
        f"(rows, height, width, channels), with at most {MOST_CHANNELS} channels, which come last"
    )


def _array(archive: zipfile.ZipFile, member: str, path: Path) -> NDArray[Any]:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, MemoryError, RuntimeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(
            f"{path}: {member} is not a plain array ({error}); hdlgen never unpickles, "
            "so save it again as numbers or fixed-width text"
        ) from None


def _table(
    source: str, x: NDArray[Any], y: NDArray[Any] | None, classes: NDArray[Any] | None
) -> Table:
    image = image_shape(source, x.shape)
    check_shape(source, len(x), math.prod(x.shape[1:]))
    if x.dtype.kind not in "biuf" or not x.size:
        raise InputError(f"{source} must hold numbers, not {x.size} values of type {x.dtype}")
    kind = np.uint8 if x.dtype == bool else x.dtype.newbyteorder("=")
    by_column = np.ascontiguousarray(x.reshape(len(x), -1).T, kind)
    columns = {f"x{at}": pa.chunked_array([cells]) for at, cells in enumerate(by_column)}
    return _with_labels(Table(source, columns, named=False, raw=True, image=image), y, classes)


def _with_labels(table: Table, y: NDArray[Any] | None, classes: NDArray[Any] | None) -> Table:
    if y is None:
        return table
    y = _one_each(table.source, len(table), y, "labels")
    if classes is not None and y.dtype.kind in "iu" and 0 <= y.min() <= y.max() < classes.size:
        names = classes.ravel().astype(str)
        table.classes, y = tuple(names[np.unique(y)].tolist()), names[y]
    table.label, table.columns["label"] = "label", _cells(y)
    return table


def _one_each(source: str, rows: int, values: NDArray[Any], kind: str) -> NDArray[Any]:
    if values.shape not in ((rows,), (rows, 1)) or values.dtype.kind not in "biufSU":
        raise InputError(
            f"{source} has {rows} rows, so it needs that many {kind}, one number or name each, "
            f"not an array of {values.dtype} with the shape {values.shape}"
        )
    return values.ravel()


def _cells(values: NDArray[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([values.astype(str).tolist()], pa.string())

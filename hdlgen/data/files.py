"""Open a data file of any supported kind, which its name gives."""

import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from hdlgen.data.grid import OPENERS, read_sheet, read_text, text_lines
from hdlgen.data.header import distinct_names, name_columns
from hdlgen.data.limits import check_shape, check_size
from hdlgen.data.npz import read_npz
from hdlgen.data.options import TableOptions
from hdlgen.data.pla import read_pla
from hdlgen.data.spelling import tidy
from hdlgen.data.statistical import READERS, read_arff, read_statistical
from hdlgen.data.table import Table, plain_column
from hdlgen.data.waveforms import is_record, read_waveforms
from hdlgen.errors import InputError
from hdlgen.progress import log

SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FOREIGN = (".json", ".jsonl", ".npy", ".pkl", ".pickle", ".zip", ".mat", ".h5")
DAMAGE = (
    EOFError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    CalamineError,
    pa.ArrowException,
)
SLOW_BYTES = 50 << 20


def open_tables(
    path: Path, options: TableOptions, expected: Collection[str] = (), every_row: bool = False
) -> list[Table]:
    """The file's table, followed by its test rows if it keeps some apart.

    `expected` are names that its header should hold. With `every_row`, no row is left out on a
    guess, since each is owed an answer.
    """
    kind = (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()
    if kind in FOREIGN:
        raise InputError(f"{path} is not a kind that hdlgen reads; save it as CSV or Parquet")
    with reading_errors(path):
        if is_record(path) or (path.is_dir() and options.is_signal):
            return [read_waveforms(path, options, list(expected))]
        if kind == ".npz":
            return read_npz(path)
        if kind == ".pla":
            return [read_pla(str(path), text_lines(path, options.encoding))]
        if kind == ".arff":
            return [read_arff(str(path), text_lines(path, options.encoding))]
        if kind in READERS:
            if kind != path.suffix.lower():
                raise InputError(f"{path} must be decompressed first")
            return [read_statistical(path, options.encoding)]
        if kind in (".parquet", ".pq"):
            return [_read_parquet(path)]
        grid = (read_sheet if kind in SHEETS else read_text)(path, options)
        return [name_columns(grid, options, expected, every_row)]


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    """Check a file's size, and turn whatever goes wrong while it is read into an `InputError`."""
    try:
        check_size(str(path), size := path.stat().st_size)
        if size > SLOW_BYTES:
            log.info("reading %s (%d MB)", path, size // 10**6)
        yield
    except FileNotFoundError:
        raise InputError(f"there is no file {path}; check the name and the folder") from None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror or error}") from None
    except DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from None


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream, ParquetFile(stream) as file:
        check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        stored = file.read()
    # pandas saves a frame's unnamed index under such a name.
    kept = [at for at, n in enumerate(stored.column_names) if not n.startswith("__index_level_")]
    if not kept or not stored.num_rows:
        raise InputError(f"{path} has no rows")
    names = distinct_names([tidy(stored.field(at).name) or f"column_{at + 1}" for at in kept])
    return Table(
        str(path), {n: plain_column(stored[at]) for n, at in zip(names, kept, strict=True)}
    )

"""Split a text file or a sheet into cells. Which row names the columns is decided elsewhere."""

import bz2
import csv
import gzip
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.circuit.columns import category_text
from hdlgen.data.limits import MAX_LINE, MAX_ROWS, check_shape, check_size
from hdlgen.data.options import TableOptions
from hdlgen.errors import InputError, listed, unknown_name
from hdlgen.progress import log

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SEPARATORS = [",", ";", "\t", "|"]
CELLS_AT_ONCE = 200_000
LARGE_BYTES = 1 << 20
BLANK = " \t\xa0,;\x1a"
SAMPLE_LINES, SAMPLE_CHARACTERS = 100, 8_000

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    """The rows that aren't blank, with each one's line and how many cells it really had.

    `empty_lines` are those of the rows whose cells are all empty. A line with no separator is no
    row, except in a file of one column.
    """

    source: str
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]
    empty_lines: NDArray[np.int64]

    def head(self, count: int) -> list[list[str]]:
        columns = [column[:count].to_pylist() for column in self.columns]
        return [list(row) for row in zip(*columns, strict=True)]


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a text file, which may be compressed."""
    opener, size = OPENERS.get(path.suffix.lower(), open), 0
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline="") as stream:
            while line := stream.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise InputError(f"{path} has a line beyond the limit of {MAX_LINE >> 20} MiB")
                check_size(str(path), size := size + len(line))
                yield line
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text; name its encoding, such as --encoding "
            "cp1252 (Excel's CSV in western Europe and America) or --encoding utf-16"
        ) from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None


def read_text(path: Path, options: TableOptions) -> Grid:
    lines = text_lines(path, options.encoding)
    head = list(islice(lines, SAMPLE_LINES))
    separator = options.separator or _separator(str(path), head)
    if len(head) == SAMPLE_LINES and path.is_file() and path.suffix.lower() not in OPENERS:
        # Counting lines takes a moment, whereas splitting them up to a limit takes minutes.
        width = min(line.count(separator) for line in head[SAMPLE_LINES // 2 :]) + 1
        check_shape(str(path), _count_lines(path) - SAMPLE_LINES, width)
    is_large = len(head) == SAMPLE_LINES and path.is_file() and path.stat().st_size > LARGE_BYTES
    if is_large and (grid := _regular_grid(path, head, separator, options.encoding)):
        return grid
    return _grid(str(path), _split(str(path), chain(head, lines), separator))


def _regular_grid(path: Path, head: list[str], separator: str, encoding: str | None) -> Grid | None:
    """The same grid ten times as fast, if each line after the head is a row of the same width."""
    from pyarrow import csv as arrow_csv

    if not separator.isascii() or separator == " " or any(line.count('"') % 2 for line in head):
        return None
    top = _grid(str(path), _split(str(path), head, separator))
    names, rows, size = [str(at) for at in range(len(top.columns))], len(top.lines), 0
    chunks = [list(column.chunks) for column in top.columns]
    how = (
        arrow_csv.ReadOptions(
            use_threads=False, skip_rows=len(head), column_names=names, encoding=encoding or "utf8"
        ),
        arrow_csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            for batch in arrow_csv.open_csv(stream, *how):
                check_shape(str(path), rows := rows + len(batch), len(names))
                check_size(str(path), size := size + batch.nbytes - 3 * len(batch) * len(names))
                if (columns := _plain_cells(batch.columns)) is None:
                    return None
                for own, cells in zip(chunks, columns, strict=True):
                    own.append(cells)
    except (pa.ArrowInvalid, UnicodeError):
        return None
    added = rows - len(top.lines)
    lines = np.concatenate([top.lines, len(head) + 1 + np.arange(added)])
    widths = np.concatenate([top.widths, np.full(added, len(names))])
    return Grid(str(path), list(map(pa.chunked_array, chunks)), lines, widths, top.empty_lines)


def _plain_cells(columns: list[pa.Array]) -> list[pa.Array] | None:
    """The cells less any quotes around them. None if some row is blank, or has other quotes."""
    found, blank = [], True
    for cells in columns:
        if b'"' in cells.buffers()[2].to_pybytes():
            cells = pc.replace_substring_regex(cells, '^ *"([^"]*)"$', r"\1")
            if pc.any(pc.match_substring(cells, '"')).as_py():
                return None
        found.append(pc.utf8_trim_whitespace(cells))
        if np.any(blank):
            blank &= np.asarray(pc.equal(pc.utf8_trim(cells, BLANK), ""), bool)
    return None if np.any(blank) else found


def read_sheet(path: Path, options: TableOptions) -> Grid:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise unknown_name("sheet", options.sheet, names)
        sheets = [book.get_sheet_by_name(n) for n in ([options.sheet] if options.sheet else names)]
    # A cover sheet has only a few cells.
    sheet = max(sheets, key=lambda sheet: min(sheet.height, 5) * min(sheet.width, 2))
    if not sheet.height:
        raise InputError(f"{path} is empty")
    if sum(sheet.height > 0 for sheet in sheets) > 1:
        log.warning("reading sheet %r of %s; choose with --sheet", sheet.name, listed(names))
    check_shape(str(path), sheet.height, sheet.width)
    rows = sheet.to_python(skip_empty_area=False)
    cells = ([_sheet_text(cell, options.decimal or ".") for cell in row] for row in rows)
    return _grid(str(path), enumerate(cells, 1))


def _count_lines(path: Path) -> int:
    with path.open("rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))


def _sheet_text(cell: object, mark: str) -> str:
    """A cell as a CSV would hold it, except that a true number never looks like thousands."""
    text = category_text(cell)
    if isinstance(cell, float):
        return text.replace(".", mark) + "0" * bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text))
    return text


def _separator(source: str, head: list[str]) -> str:
    from clevercsv import Detector, Error

    # The last lines of the sample are the least likely to be titles.
    lines = [line.rstrip("\r\n").replace("\0", "") for line in head if line.strip()]
    count = max(3, SAMPLE_CHARACTERS // max(map(len, lines), default=1))
    try:
        dialect = Detector().detect("\n".join(lines[-count:]), delimiters=SEPARATORS)
    except Error as error:
        raise InputError(f"{source} has no clear separator ({error}); give --separator") from None
    return (dialect and dialect.delimiter) or ","


def _split(source: str, lines: Iterable[str], separator: str) -> Iterator[NumberedRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line} can't be split into cells at {separator!r} ({error}); "
            "look there for a stray quotation mark, or give the right --separator"
        ) from None


def _grid(source: str, rows: Iterable[NumberedRow]) -> Grid:
    """Python's strings are large, so the rows move into Arrow's columns a batch at a time."""
    batches, lines, widths, empty = [], [], [], list[int]()
    cells: list[str] = []
    first = widest = 0
    for line, row in rows:
        # A spreadsheet saves an empty row as bare separators, and of two kinds if saved twice.
        if not any(cell.strip(BLANK) for cell in row):
            if (len(row) > 1 or widest == 1) and len(empty) < MAX_ROWS:
                empty.append(line)
            continue
        cells += row
        lines.append(line)
        widths.append(len(row))
        widest = max(widest, len(row))
        if len(cells) > max(CELLS_AT_ONCE, 64 * widest):
            check_shape(source, len(lines), widest)
            batches.append(_columns(cells, widths[first:]))
            cells, first = [], len(lines)
    if not lines:
        raise InputError(f"{source} is empty")
    check_shape(source, len(lines), widest)
    if cells:
        batches.append(_columns(cells, widths[first:]))
    columns = [
        pa.chunked_array([b[at] if at < len(b) else pa.repeat("", len(b[0])) for b in batches])
        for at in range(widest)
    ]
    return Grid(source, columns, np.array(lines), np.array(widths), np.array(empty, np.int64))


def _columns(cells: list[str], widths: list[int]) -> list[pa.Array]:
    """Turn rows that lie end to end into columns, with short rows filled up by empty cells."""
    flat = pc.utf8_trim_whitespace(pa.array([*cells, ""], pa.string()))
    counts = np.array(widths)
    starts = np.cumsum(counts) - counts
    return [flat.take(np.where(at < counts, starts + at, len(cells))) for at in range(counts.max())]

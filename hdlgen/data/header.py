"""Find the row that names the columns, among titles, notes and units."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.circuit.columns import sentinels
from hdlgen.data.cells import decimal_marks
from hdlgen.data.extra_rows import adds_up, describes_columns, describing_rows, starts_like_totals
from hdlgen.data.grid import Grid
from hdlgen.data.options import NO_HEADER, TableOptions
from hdlgen.data.spelling import ANY_NUMBER, BOUND, NO_NUMBER, is_number, loose, tidy
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed
from hdlgen.progress import log

SAMPLE_CELLS = 20_000
LONGEST_PREAMBLE = 60
# Survey tools put a question and an identifier under each name, and instruments a unit.
MOST_ROWS_UNDER_HEADER = 4


class _RowCounts(NamedTuple):
    """How many of a row's cells are filled, resemble their column, and stand out from it."""

    filled: int
    alike: int
    unlike: int


class _Sample:
    """The top of a file, and what its columns usually hold."""

    def __init__(self, grid: Grid) -> None:
        self.rows = grid.head(min(500, max(40, SAMPLE_CELLS // len(grid.columns))))
        # A copy of the first row, as in joined files, must not make its cells look usual.
        rows = [self.rows[0], *(row for row in self.rows if row != self.rows[0])]
        self.counts = [Counter(column) for column in zip(*rows, strict=True)]
        body = self.rows[min(len(self.rows) // 2, LONGEST_PREAMBLE) :]
        filled = [[c for c in column if _is_filled(c)] for column in zip(*body, strict=True)]
        self.used = list(map(bool, filled))
        self.width = sum(self.used)
        self.numeric = [2 * sum(map(is_number, cells)) > len(cells) for cells in filled]
        self.repetitive = [0 < 2 * len(set(cells)) <= len(cells) for cells in filled]

    def row_counts(self, row: int) -> _RowCounts:
        alike = unlike = 0
        for at, cell in enumerate(self.rows[row]):
            if _is_filled(cell):
                usual = is_number(cell) if self.numeric[at] else self.counts[at][cell] > 1
                alike += usual
                unlike += not usual and (self.numeric[at] or self.repetitive[at])
        return _RowCounts(sum(map(bool, self.rows[row])), alike, unlike)

    def is_wide(self, row: int) -> bool:
        return 2 * self.row_counts(row).filled > self.width

    def above_data(self, row: int) -> list[str]:
        return list(compress(self.rows[row], self.used))

    def misfits(
        self, row: int, names: list[str], missing: Collection[str], is_first: bool
    ) -> list[int]:
        """The columns in which a row under the header has words that can't be data.

        There are none if any of its cells resembles the rows below.
        """
        below = self.rows[row + min(MOST_ROWS_UNDER_HEADER, (len(self.rows) - row + 1) // 2) :]
        found = []
        for at, cell in enumerate(self.rows[row][: len(names)]):
            if not _is_filled(cell) or cell in sentinels(missing, names[at]):
                continue
            if self.numeric[at] and re.match(f"({BOUND})?{ANY_NUMBER}$", cell):
                return []
            if any(other[at] == cell for other in below):
                return []
            found += [at] * (self.numeric[at] or self.repetitive[at])
        # One new word among categories is only a rare category.
        is_plain = any(self.numeric[at] for at in found) or len(found) >= max(2, self.width)
        is_survey = describes_columns(*self.cells(row, found, names)) and len(found) > is_first
        return found if is_plain or is_survey else []

    def cells(self, row: int, columns: list[int], names: list[str]) -> tuple[list[str], list[str]]:
        """Some of a row's cells, and their columns' names."""
        return [self.rows[row][at] for at in columns], [names[at] for at in columns]


def name_columns(
    grid: Grid, options: TableOptions, expected: Collection[str] = (), every_row: bool = False
) -> Table:
    """The table under its header. The arguments are those of `open_tables`."""
    sample = _Sample(grid)
    stated = {options.label, options.group, *options.features, *options.drop} - {None}
    if options.header is not None:
        header = _stated(grid, options)
    else:
        header = _find(grid, sample, expected, {loose(str(name)) for name in stated})
    if header is None:
        start = 0 if options.header == NO_HEADER else _first_data(sample)
        names = [""] * int(grid.widths[start])
        if every_row and start and grid.widths[start - 1] == grid.widths[start]:
            raise InputError(
                f"{grid.source}, line {grid.lines[start - 1]} could be a title or a row; "
                "remove it, or give --no-header if the first line is a row"
            )
    else:
        names = [column[header].as_py() for column in grid.columns[: grid.widths[header]]]
        start = _below_descriptions(grid, sample, header + 1, names, options, every_row)
    if options.header is None and (above := start if header is None else header):
        log.info(
            "%s: the table starts on line %d, below a title; if not, use --header LINE",
            *(grid.source, grid.lines[above]),
        )
    if header is None and options.header is None:
        log.warning(
            "%s has no header, so its columns are called column_1 to column_%d; "
            "if line %d does name them, use --header %d",
            *(grid.source, len(names), grid.lines[start], grid.lines[start]),
        )
    table = _without_totals(_body(grid, names, start), every_row)
    table = _with_empty_rows(table, grid, start, every_row)
    table.named = header is not None
    table.marks = decimal_marks([cell for row in sample.rows[start:] for cell in row])
    return table


def _below_descriptions(
    grid: Grid, sample: _Sample, start: int, names: list[str], options: TableOptions, sure: bool
) -> int:
    """The first row of data. With `sure`, a doubtful row above it is an error."""
    skipped: list[tuple[list[str], list[str]]] = []
    for row in range(start, min(start + MOST_ROWS_UNDER_HEADER, len(sample.rows) - 1)):
        if not (columns := sample.misfits(row, names, options.missing, not skipped)):
            break
        skipped.append(sample.cells(row, columns, names))
    if not skipped:
        return start
    last, words = start + len(skipped) - 1, listed(skipped[-1][0], 4)
    # Whatever stands above a row of units is no data either.
    if sure and not describes_columns(*skipped[-1]):
        raise InputError(
            f"{grid.source}, line {grid.lines[last]} ({words}) could describe the columns or be a "
            "row; remove it, or use --missing if those words stand for missing cells"
        )
    lines = " and ".join(f"line {line}" for line in grid.lines[start : last + 1])
    log.warning("%s: skipped %s as units or descriptions (%s)", grid.source, lines, words)
    return last + 1


def _is_filled(cell: str) -> bool:
    return cell.strip(",;").lower() not in NO_NUMBER


def _stated(grid: Grid, options: TableOptions) -> int | None:
    if options.header == NO_HEADER:
        return None
    if options.header not in grid.lines:
        raise InputError(f"--header {options.header}: that line of {grid.source} is empty")
    return int(np.argmax(grid.lines == options.header))


def _find(grid: Grid, sample: _Sample, expected: Collection[str], stated: set[str]) -> int | None:
    """`stated` are the names, in their loose form, that the user's flags gave."""
    top = range(min(len(sample.rows), LONGEST_PREAMBLE))
    wanted = set(map(loose, expected))
    for row in top if wanted else ():
        if 2 * len(wanted & {loose(tidy(cell)) for cell in sample.rows[row]}) > len(wanted):
            return row
    candidates: list[int] = []
    for row in filter(sample.is_wide, top):
        row_counts = sample.row_counts(row)
        if row_counts.alike > row_counts.unlike:
            if candidates:
                break
            if not _is_header_of_numbers(grid, sample, row):
                return None
            if not all(map(is_number, sample.rows[row])):  # else names may follow the numbers
                return row
        if row_counts.unlike or not candidates:
            candidates.append(row)
    # Titles, group names and units have fewer different cells than the names have. Failing that,
    # the table is what follows the last blank line.
    blocks = grid.lines[: len(top)] - top
    cells = {row: sample.above_data(row) for row in candidates}
    extra = describing_rows(cells)
    ranks = {row: (len({*cells[row]} - {""}), row not in extra, blocks[row]) for row in cells}
    named = [row for row in candidates if stated <= {loose(tidy(c)) for c in sample.rows[row]}]
    return max(named or candidates, key=ranks.__getitem__, default=0)


def _is_header_of_numbers(grid: Grid, sample: _Sample, row: int) -> bool:
    """Whether a row that looks like data names its columns by position, year or wavelength."""
    cells = sample.rows[row]
    numbers = [float(c) for c in cells if c.replace(".", "", 1).isdecimal()]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    in_order = bool(steps) and (min(steps) > 0 or max(steps) < 0)
    if len(numbers) > 2 and numbers == list(range(len(numbers))):
        return True
    if not sample.row_counts(row).unlike:
        return len(numbers) > 4 and in_order and len(steps) == 1
    if not in_order:
        raise InputError(
            f"{grid.source}, line {grid.lines[row]} ({listed(cells, 5)}) could be names or data; "
            f"say which with --header {grid.lines[row]} or --no-header"
        )
    return True


def _first_data(sample: _Sample) -> int:
    row_counts = map(sample.row_counts, range(len(sample.rows)))
    return next((row for row, (_, alike, unlike) in enumerate(row_counts) if alike > unlike), 0)


def _body(grid: Grid, header: list[str], start: int) -> Table:
    if start == len(grid.lines):
        raise InputError(f"{grid.source} has a header but no rows")
    names = [tidy(name) if name.strip(",;") else "" for name in header]
    names += [""] * (len(grid.columns) - len(names))
    cells = [column[start:] for column in grid.columns]
    widths, lines = grid.widths[start:], grid.lines[start:]
    # An instrument may write its settings in the header, beyond the cells that any row has.
    reach = int(widths.max())
    used = [at for at, name in enumerate(names[:reach]) if name or _filled(cells[at]).any()]
    if unreached := list(filter(None, names[reach:])):
        log.warning("%s: no row has a cell under %s", grid.source, listed(unreached, 4))
    beyond = np.any([_filled(cells[at]) for at in used if at >= len(header)], axis=0)
    needed = max(at + 1 for at in [0, *used] if at < len(header))
    if (ragged := beyond | (widths < needed)).any():
        row = int(ragged.argmax())
        raise InputError(
            f"{grid.source}, line {lines[row]} has {widths[row]} cell(s) where the table has "
            f"{needed} columns (it starts {cells[0][row].as_py()[:40]!r}); mend or remove that "
            "line, or give the right --separator or --header LINE"
        )
    distinct = distinct_names([names[at] or f"column_{at + 1}" for at in used])
    columns = {name: cells[at] for name, at in zip(distinct, used, strict=True)}
    table = Table(grid.source, columns, lines)
    return _without(table, _header_copies(table, [header[at] for at in used]), "the header again")


def _header_copies(table: Table, header: list[str]) -> NDArray[np.int64]:
    """The rows that repeat the header, as joined files have."""
    first, *others = table.columns.values()
    rows = np.flatnonzero(np.asarray(pc.equal(first, header[0]), bool) & any(header))
    for cells, name in zip(others, header[1:], strict=True) if len(rows) else ():
        rows = rows[np.asarray(pc.equal(cells.take(rows), name), bool)]
    return rows


def _without_totals(table: Table, sure: bool) -> Table:
    if not starts_like_totals(table):
        return table
    if sure and not adds_up(table):
        log.warning("%s is taken as a row; remove it if it holds totals", table.place(-1))
        return table
    return _without(table, np.array([len(table) - 1]), "a row of totals")


def _with_empty_rows(table: Table, grid: Grid, start: int, answered: bool) -> Table:
    """An empty row between others keeps its number, so that answers line up with the file."""
    lines = grid.empty_lines[grid.empty_lines > (grid.lines[start - 1] if start else 0)]
    between, after = lines[lines < grid.lines[-1]], lines[lines > grid.lines[-1]]
    table = replace(table, empty_lines=between)
    if answered and len(after) and len(grid.columns) > 1:
        log.warning("%s: the empty rows from line %d on get no answer", grid.source, after[0])
    if not (answered and len(between)):
        return table
    log.warning(
        "%s: %d row(s), the first on line %d, are empty, and are answered as all missing",
        *(grid.source, len(between), between[0]),
    )
    return table.with_empty_rows()


def _without(table: Table, rows: NDArray[np.int64], what: str) -> Table:
    if not len(rows):
        return table
    if len(rows) == len(table):
        raise InputError(f"{table.source} has a header but no rows")
    log.warning("%s is %s, and is skipped", table.place(rows[0]), what)
    kept = np.delete(np.arange(len(table)), rows)
    columns = {name: cells.take(kept) for name, cells in table.columns.items()}
    return Table(table.source, columns, None if table.lines is None else table.lines[kept])


def _filled(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.not_equal(pc.utf8_trim(cells, ",; "), ""), bool)


def distinct_names(names: list[str]) -> list[str]:
    """Number the later columns that repeat a name: `urea`, `urea_2`."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        fresh = name
        while seen[name] > 1 and (fresh := f"{name}_{seen[name]}") in taken:
            seen[name] += 1
        taken.add(fresh)
        result.append(fresh)
    if renamed := [new for old, new in zip(names, result, strict=True) if old != new]:
        log.warning("some columns share a name, so the later ones are %s", listed(renamed, 4))
    return result

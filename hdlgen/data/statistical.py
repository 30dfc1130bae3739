"""Read the files of statistics packages: Weka's ARFF, SPSS, Stata and SAS."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hdlgen.circuit.columns import category_text
from hdlgen.data.header import distinct_names
from hdlgen.data.limits import check_shape
from hdlgen.data.spelling import tidy
from hdlgen.data.table import Table, plain_column
from hdlgen.errors import InputError

# pyreadstat's function for each suffix.
READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_UNCOMMENTED = re.compile(rf"(?:{_QUOTED}|(?!\s%).)*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# Weka keeps a fraction in an integer attribute, where the library would cut it off.
_PLAIN_TYPES = {"integer": "numeric", "real": "numeric", "numeric": "numeric", "date": "string"}
XPORT_RECORD = 80


def read_arff(source: str, lines: Iterable[str]) -> Table:
    """A nominal attribute holds categories, even if they are written as numbers."""
    import arff

    number = 0

    def tidied() -> Iterator[str]:
        nonlocal number
        for line in lines:
            number += 1
            yield _plain_line(line)

    try:
        file = arff.load(tidied(), return_type=arff.DENSE_GEN)
        names, rows = [name for name, _ in file["attributes"]], []
        for row in file["data"]:
            rows.append(row)
            check_shape(source, len(rows), len(names))
    except arff.ArffException as error:
        error.line = number
        raise InputError(f"{source} can't be read as ARFF: {error}") from None
    table = _table(source, pd.DataFrame(rows, columns=names))
    kinds = zip(table.columns, file["attributes"], strict=True)
    table.categorical = {name for name, (_, kind) in kinds if isinstance(kind, list)}
    return table


def _plain_line(line: str) -> str:
    """Weka takes more than the library does: comments after a line, ranges, dates and tabs."""
    if "%" in line and (kept := _UNCOMMENTED.match(line)):
        line = kept[0]
    line = line.strip()
    if line.lower().startswith("@relation"):
        return "@relation table"
    if attribute := _ATTRIBUTE.fullmatch(line):
        name, kind = attribute.groups()
        word = re.split(r"\W", kind.lower())[0]
        return f"@attribute {name} {_PLAIN_TYPES.get(word, kind.expandtabs(1))}"
    return line.replace("\t", " " if "," in line or line.startswith("{") else ",")


def read_statistical(path: Path, encoding: str | None) -> Table:
    """The codes that the file declares missing become empty cells."""
    import pyreadstat

    read = getattr(pyreadstat, READERS[path.suffix.lower()])
    given = {"encoding": encoding} if encoding and read is not pyreadstat.read_por else {}
    # Such a file doesn't state its number of rows, so the library would read what is left.
    if read is pyreadstat.read_xport and path.stat().st_size % XPORT_RECORD:
        raise InputError(f"{path} is cut short, or is not a {path.suffix} file")
    try:
        about = read(path, metadataonly=True, **given)[1]
        check_shape(str(path), about.number_rows or 0, about.number_columns)
        frame, about = read(path, **given)
        labels = about.variable_value_labels
        # SAS keeps its value labels in a catalogue beside the data.
        for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
            if read is pyreadstat.read_sas7bdat and not labels and catalogue.exists():
                formats = pyreadstat.read_sas7bcat(catalogue, encoding)[1].value_labels
                uses = about.variable_to_label.items()
                labels = {name: formats[used] for name, used in uses if used in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{path} is damaged, is not a {path.suffix} file, or needs its --encoding: {error}"
        ) from None
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    table = _table(str(path), frame.astype(dict.fromkeys(singles, "float32")))
    for name, stored in zip(table.columns, frame.columns, strict=True):
        if named := {category_text(k): tidy(v) for k, v in labels.get(stored, {}).items() if v}:
            table.value_labels[name] = named
            # A scale such as pain from 0 to 10 has labels for its ends alone, and stays a number.
            codes = frame[stored].dropna().unique()
            if 2 * sum(category_text(code) in named for code in codes) > len(codes):
                table.categorical.add(name)
    return table


def _table(source: str, frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError(f"{source} has no rows")
    names = distinct_names([tidy(str(name)) for name in frame.columns])
    columns: list[Any] = [pa.array(cells, from_pandas=True) for _, cells in frame.items()]
    cells = (plain_column(pa.chunked_array([column])) for column in columns)
    return Table(source, dict(zip(names, cells, strict=True)))

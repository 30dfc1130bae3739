"""Screen columns for identifiers, dates, missing-value sentinels and label leakage."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput
from hdlgen.data.cells import matches
from hdlgen.data.dataset import Dataset
from hdlgen.data.spelling import ANY_NUMBER, MAYBE_MISSING, MISSING
from hdlgen.errors import listed
from hdlgen.progress import log

SAMPLE_ROWS = 4_000
FEW_VALUES = 20
MOST_CATEGORIES = 1_000

_PERSON = "patient|pat|pt|subject|subj|participant|person|respondent|volunteer|donor|animal|mouse"
_NUMBER = "id|no|nr|nbr|num|number|key"
# These names say that a column identifies someone, however few values it has.
PERSON_NAME = re.compile(
    rf"({_PERSON}|record|case|sample|encounter|row|study|u?subj) ?({_NUMBER})|"
    rf"(specimen|accession|nhs|chart) ?({_NUMBER})|"
    r"(user|client|child|infant|student|rat|admission|hadm|(icu ?)?stay) ?id|"
    rf"({_PERSON}) (code|name)|id ({_PERSON})|id|pid|seqn|(.* )?(mrn|uuid)|identifier|unnamed 0"
)
# These may as well name a kind, as `ward_id` does, or a flag, as `patient` may.
ID_NAME = re.compile(
    rf"(.* )?(id|identifier)|id .*|index|name|[er]id|hospital ({_NUMBER})|accession|{_PERSON}"
)
DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|dob)( .*)?")
_SUSPECT_NAMES = (PERSON_NAME, ID_NAME, DATE_NAME)
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?(Z|[-+][\d:]+)?"
_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
_NAMED_DAY = r"\d\d?\.?[- ]\pL{3,9}\.?[- ]\d{2,4}|\pL{3,9}\.? \d\d?, \d{4}"
DATE = f"({_DAY}|{_NAMED_DAY})([ T]{_CLOCK})?|{_CLOCK}"


def reason_to_drop(name: str, cells: pa.ChunkedArray) -> str | None:
    """Why a column says nothing about new rows, and what the user can do; None if it may."""
    words = " ".join(re.findall("[a-z]+|[0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    is_suspect = name == "column_1" or any(pattern.fullmatch(words) for pattern in _SUSPECT_NAMES)
    sample = cells.take(_spread(len(cells), 200))
    if not is_suspect and _are_numbers(sample):  # a wide table has thousands of these
        return None
    sample = _filled(sample)
    if not len(sample):
        return None
    numbers = matches(sample, ANY_NUMBER).mean() > 0.5
    stamps = DATE_NAME.fullmatch(words) and matches(sample, r"\d{5,}(\.\d+)?").all()
    if stamps or (not numbers and matches(sample, DATE).mean() > 0.8):
        return "it holds dates or times, which new rows won't share. Derive an age or a duration"
    is_person = PERSON_NAME.fullmatch(words)
    is_named = is_person or ID_NAME.fullmatch(words)
    named_id = is_named and not matches(sample, r"-?\d*[.,]\d*[1-9]\d*").any()
    if numbers and not named_id:
        counts_rows = name == "column_1" and _counts_rows(cells)
        return "it only numbers the rows" if counts_rows else None
    filled = _filled(cells)
    distinct = pc.count_distinct(filled).as_py()
    is_many = distinct > min(FEW_VALUES, len(filled) - 1) and 50 * distinct > len(filled)
    is_people = re.fullmatch(_PERSON, words) and distinct > 2 and matches(sample, r".*\d.*").all()
    if named_id and distinct > 1 and (is_person or is_people or is_many or _in_runs(filled)):
        if distinct == len(filled):
            return "it looks like an identifier"
        return (
            f"it looks like an identifier, and {len(filled):,} rows share {distinct:,} values. "
            f"Use --group {name!r} to keep each one's rows on one side of every split"
        )
    too_many = distinct > MOST_CATEGORIES or (distinct > FEW_VALUES and 2 * distinct > len(filled))
    if numbers or not too_many or matches(sample, r"[^\pL]*\d[^\pL]*( ?\pL[\pL/]*)?").mean() > 0.9:
        return None
    if matches(sample, r"(?s)\S+\s+\S+\s.*").mean() > 0.5:
        return f"it holds free text. Use --method tsetlin --text {name!r} to learn from its words"
    return f"it looks like an identifier, with {distinct:,} values in {len(filled):,} rows"


def warn_of_sentinels(features: pd.DataFrame) -> None:
    """Name the values that may stand for a missing cell."""
    suspects = defaultdict(list)
    for name, cells in features.items():
        if pd.api.types.is_numeric_dtype(cells):
            if (sentinel := _likely_sentinel(_distinct(cells.to_numpy()))) is not None:
                suspects[f"{sentinel:.0f}"].append(name)
        elif "+" not in (words := list(cells.dropna().unique())):
            for word in words:
                if word.lower() in MAYBE_MISSING and word != "none":
                    suspects[word].append(name)
    for value, columns in suspects.items():
        log.warning(
            "%r is taken as a real value in %s; if it means that a cell is missing, use "
            "--missing=%s",
            *(value, listed(columns, 4), value),
        )


def warn_of_odd_columns(features: pd.DataFrame) -> None:
    """Name the columns that are empty, that may be identifiers, or whose numbers may be codes."""
    codes, empty, serials = [], [], []
    for name, cells in features.items():
        if cells.first_valid_index() is None:
            empty.append(name)
        elif pd.api.types.is_numeric_dtype(cells):
            values = _distinct(cells.to_numpy()[:SAMPLE_ROWS])
            if 2 < len(values) <= 10 and values[0] in (0, 1) and (np.diff(values) == 1).all():
                codes.append(name)
            elif len(values) > FEW_VALUES and _is_serial(cells.to_numpy()[:SAMPLE_ROWS], values):
                serials.append(name)
        elif cells.nunique() > max(FEW_VALUES, len(cells) / 10) or _is_numbered(cells.dropna()):
            serials.append(name)
    if serials:
        log.warning(
            "these columns may be identifiers: %s; if so, use --drop, or --group if a patient has "
            "several rows",
            listed(serials, 5),
        )
    if empty:
        log.warning("these columns are empty in every row: %s", listed(empty, 5))
    if codes:
        log.info(
            "taken as quantities: %s; name any that are codes for categories with --categorical",
            listed(codes, 5),
        )


def warn_of_leaks(data: Dataset) -> None:
    """Warn of columns that alone almost determine the label."""
    rows = np.random.default_rng(0).permutation(len(data))[:SAMPLE_ROWS]
    targets = data.targets[rows]
    determines = _determines_class if isinstance(data.output, ClassOutput) else _determines_value
    sample = data.features.iloc[rows]
    if leaks := [name for name, cells in sample.items() if determines(cells, targets)]:
        log.warning(
            "%s alone all but gives the label away; if it is not known at the time of a "
            "prediction, leave it out with --drop",
            ("column " if len(leaks) == 1 else "each of the columns ") + listed(leaks, 5),
        )


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    return np.unique(values[~np.isnan(values)])


def _spread(rows: int, count: int) -> NDArray[np.int64]:
    return np.linspace(0, rows - 1, min(rows, count)).astype(np.int64)


def _are_numbers(cells: pa.ChunkedArray) -> bool:
    try:
        cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        return False
    return True


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = cells.cast(pa.string()).drop_null()
    return text.filter(pc.invert(pc.is_in(text, pa.array(MISSING, pa.string()))))


def _in_runs(cells: pa.ChunkedArray) -> bool:
    """Whether there are several values, and each one's rows stand together, as a patient's do."""
    changes = pc.sum(pc.not_equal(cells[1:], cells[:-1])).as_py() or 0
    return changes > 1 and changes + 1 == pc.count_distinct(cells).as_py()


def _is_numbered(cells: pd.Series) -> bool:
    """Whether the cells are like P01, P02 and so on, with each one's rows together."""
    text = pa.chunked_array([pa.array(cells.astype(str), pa.string())])
    return bool(matches(text[:SAMPLE_ROWS], r"\pL*[-_ ]?\d+").all()) and _in_runs(text)


def _counts_rows(cells: pa.ChunkedArray) -> bool:
    text = cells[:SAMPLE_ROWS].cast(pa.string()).to_pylist()
    return len(text) > 4 and any(text == [str(n + k) for n in range(len(text))] for k in (0, 1))


def _is_serial(cells: NDArray[Any], distinct: NDArray[Any]) -> bool:
    """Whether whole numbers rise with every row, or are long, of one length and nearly all new."""
    if (distinct % 1 != 0).any() or len(distinct) < 0.9 * len(cells):
        return False
    one_length = distinct[0] >= 100_000 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    return bool(one_length or (np.diff(cells) > 0).all())


def _likely_sentinel(values: NDArray[Any]) -> float | None:
    """A round number far from all the rest, among a column's sorted, distinct values."""
    if len(values) < 3:
        return None
    low, second, last_but_one, high = (float(values[at]) for at in (0, 1, -2, -1))
    apart = second - low > high - second or (second >= 0 and (low < -1 or len(values) > 10))
    if apart and re.fullmatch(r"-(1|9+|7{2,}|8{2,}|[1-9]0{2,}|9+8)", f"{low:.15g}"):
        return low
    if re.fullmatch("9{2,}", f"{high:.15g}") and high - last_but_one > last_but_one - low:
        return high
    return None


def _determines_class(cells: pd.Series, targets: NDArray[Any]) -> bool:
    """Whether neighbours in the column's order share a class far more often than by chance."""
    shares = np.bincount(targets) / len(targets)
    by_chance = (1 - shares @ shares) * len(targets)
    codes, distinct = pd.factorize(cells, sort=True, use_na_sentinel=False)
    if 10 * len(distinct) <= len(targets):
        # Few values need no order of their own, so those of like classes go side by side.
        means = np.bincount(codes, targets) / np.bincount(codes)
        codes = np.argsort(np.argsort(means, kind="stable"))[codes]
    changes = np.count_nonzero(np.diff(targets[np.argsort(codes, kind="stable")]))
    needed = np.count_nonzero(shares) - 1
    return bool(by_chance > 10 * needed and changes - needed < 0.05 * by_chance)


def _determines_value(cells: pd.Series, targets: NDArray[Any]) -> bool:
    if not pd.api.types.is_numeric_dtype(cells) or cells.nunique() < FEW_VALUES:
        return False
    ranks = pd.DataFrame({"column": cells.to_numpy(), "label": targets}).corr("spearman")
    return bool(abs(ranks.iloc[0, 1]) > 0.999)

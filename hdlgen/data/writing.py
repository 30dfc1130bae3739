"""Write a CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

from hdlgen.data.spelling import FORMULA, is_number


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 with commas, whole numbers without `.0`, and an empty cell where a value is missing.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which hdlgen's own
    reader takes off again.
    """
    safe = frame.copy(deep=False)
    for at, (_, cells) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(cells):
            changes = {c: _escaped(c) for c in cells.dropna().unique() if _escaped(c) != c}
            if changes:
                safe.isetitem(at, cells.astype(object).map(lambda c, to=changes: to.get(c, c)))
    header = [_escaped(str(name)) for name in frame.columns]
    text = safe.to_csv(index=False, header=header, lineterminator="\n", float_format=_number)
    return text.encode()


def _number(value: float) -> str:
    return str(value).removesuffix(".0")


def _escaped(cell: object) -> object:
    if isinstance(cell, float):
        return _number(cell)
    risky = isinstance(cell, str) and re.match(FORMULA, cell, re.DOTALL) and not is_number(cell)
    return f"'{cell}" if risky else cell

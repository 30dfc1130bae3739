"""The encoding in exact words. Whoever follows them gets the codes that `encode` gives.

The Verilog's header, the scorecard, the report and `summary.json` all print these.
"""

import json
import math
from typing import Any, NamedTuple

from hdlgen.circuit.columns import (
    EDGE_DECIMALS,
    CategoryColumn,
    Column,
    Gap,
    NumberColumn,
    Port,
    TextColumn,
    number_text,
    sentinel_numbers,
    sentinels,
)
from hdlgen.circuit.encoding import Encoding

_CENSORED = {
    "limit": "A cell such as <0.1 or >30 is read as its limit.",
    "half": "A cell such as <0.1 is read as half its limit, and one such as >30 as its limit.",
    "missing": "A cell such as <0.1 or >30 is missing.",
}


class PortStatement(NamedTuple):
    """A port, and in one line of ASCII how its code follows from a cell."""

    port: Port
    text: str


def quoted(text: str) -> str:
    """A user's text as one line of ASCII that can't end a comment or act as a tool directive."""
    return json.dumps(text).replace("`", "\\u0060").replace("*/", "*\\/").replace("/*", "/\\u002a")


def port_statements(encoding: Encoding, column: Column) -> list[PortStatement]:
    """A statement for each of a column's ports. `statement_terms` has the rest."""
    name = quoted(column.name)
    if isinstance(column, TextColumn):
        texts = [f"1 if {name} has the word {quoted(word)}" for word in column.words]
        return list(map(PortStatement, column.ports, texts))
    missing = " or ".join(["missing", *sentinel_texts(encoding, column)])
    if isinstance(column, CategoryColumn):
        codes = [f"{code} = {quoted(text)}" for code, text in enumerate(column.categories)]
        codes += [] if column.other is None else [f"{column.other} = any other"]
        missing += " or any other" * (column.other is None)
        text = f"{name} as {', '.join(codes)}; {column.fill} if {missing}"
        text += "; refused if any other" * column.refuses_others
    else:
        limits = f"saturated to {column.low}..{column.high}"
        text = f"{_formula(column, name)}, {limits}; {column.fill} if {missing}"
        text += "".join(f"; refused if {gap_text(gap)}" for gap in column.refused)
    return list(map(PortStatement, column.ports, [text, f"1 if {name} is {missing}"]))


def statement_terms(encoding: Encoding) -> list[str]:
    """Sentences that say how to read the ports' statements."""
    numbers = [column for column in encoding.columns if isinstance(column, NumberColumn)]
    kinds, terms = set(map(type, encoding.columns)), []
    if any(map(_is_plain, numbers)):
        terms.append(f"Where a port carries x itself, a fraction becomes {_whole('floor', 'x')}.")
    if numbers:
        terms.append("Work left to right in 64-bit floats; round() takes a tie to the even number.")
    if CategoryColumn in kinds:
        terms.append(
            'A category may differ in case or outer spaces, unless its port has "= any other" '
            "or two categories that differ only in case."
        )
    if TextColumn in kinds:
        terms.append("A word is a run of letters, digits and _, in any case.")
    return terms + ([_CENSORED[encoding.censored]] if encoding.censored in _CENSORED else [])


def statement_data(encoding: Encoding) -> dict[str, Any]:
    """The whole statement, for JSON."""
    ports = {
        port.name: text
        for column in encoding.columns
        for port, text in port_statements(encoding, column)
    }
    return {"ports": ports, "terms": statement_terms(encoding)}


def sentinel_texts(encoding: Encoding, column: Column) -> list[str]:
    """The values that mean a missing cell in this column: numbers bare, and words quoted."""
    texts = []
    for value in sentinels(encoding.missing, column.name):
        numbers = sentinel_numbers([value]) if isinstance(column, NumberColumn) else []
        texts.append(number_text(numbers[0]) if numbers else quoted(value))
    return list(dict.fromkeys(texts))


def gap_text(gap: Gap) -> str:
    """The values strictly between a gap's ends, with each end in its shorter form."""
    parts = []
    for end, inward, open_word, closed_word in zip(
        gap, (math.inf, -math.inf), ("above", "below"), ("at least", "at most"), strict=True
    ):
        if end is not None:
            outer, inner = number_text(end), number_text(math.nextafter(end, inward))
            is_closed = len(inner) + 3 < len(outer)
            parts.append(f"{closed_word} {inner}" if is_closed else f"{open_word} {outer}")
    return " and ".join(parts)


def _is_plain(column: NumberColumn) -> bool:
    return column.unscaled and column.rounding == "down"


def _formula(column: NumberColumn, name: str) -> str:
    if _is_plain(column):
        return name
    shifted = f"({name} - {column.offset!r})"
    if column.grid is None:
        rounding = "floor" if column.rounding == "down" else "truncate"
        return _whole(rounding, f"{shifted} / {column.step!r}")
    first, spacing, divisor = map(repr, column.grid)
    nearest = f"round({shifted} / {2 * column.step!r})"
    return f"2 * {nearest} + sign({name} - ({first} + {nearest} * {spacing}) / {divisor})"


def _whole(rounding: str, steps: str) -> str:
    return f"{rounding}(round({steps} * {10**EDGE_DECIMALS}) / {10**EDGE_DECIMALS})"

"""Whether two builds decide alike for all raw rows, even if they encode them differently."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import pandas as pd
from msgspec import structs

from hdlgen.circuit import (
    CategoryColumn,
    Circuit,
    ClassOutput,
    Column,
    Encoding,
    NumberColumn,
    Output,
    Range,
    TextColumn,
    ValueOutput,
)
from hdlgen.errors import InputError, UndecidedError
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Fields
from hdlgen.formal.search import Search
from hdlgen.formal.symbolic import SymbolicCell, SymbolicRow
from hdlgen.formal.values import cut_at
from hdlgen.formal.verdict import Verdict, out_of_time
from hdlgen.logic.building import FALSE, TRUE, negate
from hdlgen.logic.words import Word

# Where two scales differ, every edge of the coarser one becomes a cut in the finer one.
MOST_EDGES = 1 << 12
UNLIKE_SCALES = "The two give their values on different scales, so no proof was tried."


def verify_equal(design: Design, other: Design, name: str, seconds: float) -> Verdict:
    pair, search = (design, other), Search(seconds, is_miter=True)
    outputs = design.circuit.output, other.circuit.output
    if type(outputs[0]) is not type(outputs[1]):
        raise InputError(f"only one of this build and {name} predicts classes; compare like ones")
    if _measuring(design.circuit) != _measuring(other.circuit):
        raise InputError(
            f"this build and {name} do not measure the same features of a signal, so their "
            "classifiers can't be compared; score both with `hdlgen evaluate`"
        )
    shared = _shared_encoding(design.circuit.encoding, other.circuit.encoding)
    # Even where neither build sees a missing cell, each may put its own value in its place.
    with_missing = {column.name for column in shared.columns if not isinstance(column, TextColumn)}
    row = SymbolicRow(search, Fields(shared), with_missing)
    builds = [(each, _with_own_sentinels(each.circuit.encoding, shared)) for each in pair]
    words = [each.output(search.logic, _port_bits(row, encoding)) for each, encoding in builds]
    differ = _differ(outputs, *words)
    verdict = Verdict("equals", f"it always decides as {name} does", "proved", row.domain())
    try:
        point = search.find(TRUE if differ is None else differ, TRUE, *row.preferences())
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[out_of_time()])
    if point is None:
        return verdict
    rows = [row.row(point)]
    answers = [each.answer(*each.replay(rows, encoding.missing)) for each, encoding in builds]
    if differ is None and answers[0] == answers[1]:
        return replace(verdict, status="unknown", notes=[UNLIKE_SCALES])
    require_replayed(answers[0] != answers[1], rows)
    return replace(verdict, status="refuted", counterexample=rows, predictions=answers)


def _measuring(circuit: Circuit) -> object:
    """All that gives a signal circuit's features their meaning."""
    front = circuit.front_end
    return front and (front.channels, front.blocks, front.features, circuit.encoding.ports)


def _differ(outputs: tuple[Output, Output], one: Word, other: Word) -> int | None:
    """Classes are matched by name. None if the codes of two values can't be compared."""
    ours, theirs = outputs
    if isinstance(ours, ClassOutput) and isinstance(theirs, ClassOutput):
        common = [name for name in ours.names if name in theirs.names]
        agree = (
            one.logic.both(one.equals(ours.index(name)), other.equals(theirs.index(name)))
            for name in common
        )
        return negate(one.logic.any_of(agree))
    assert isinstance(ours, ValueOutput) and isinstance(theirs, ValueOutput)
    if (ours.scale, ours.offset) != (theirs.scale, theirs.offset):
        return None
    width = 1 + max(len(one.bits), len(other.bits))
    return one.resized(width, True).differs(other.resized(width, True))


def _shared_encoding(ours: Encoding, theirs: Encoding) -> Encoding:
    """Columns from whose raw values the codes of both builds follow."""
    by_name: dict[str, list[Column]] = {}
    for column in (*ours.columns, *theirs.columns):
        by_name.setdefault(column.name, []).append(column)
    ports = (f"port{number}" for number in count())
    columns = tuple(_shared(alike[0], alike[-1], ports) for alike in by_name.values())
    return Encoding(columns, missing=tuple(text for text in ours.missing if text in theirs.missing))


def _with_own_sentinels(encoding: Encoding, shared: Encoding) -> Encoding:
    """What only one build reads as missing must reach the two builds' ports differently."""
    own = tuple(text for text in encoding.missing if text not in shared.missing)
    return structs.replace(encoding, missing=own)


def _shared(one: Column, other: Column, ports: Iterator[str]) -> Column:
    if isinstance(one, TextColumn) and isinstance(other, TextColumn):
        words = tuple(dict.fromkeys(one.words + other.words))
        return TextColumn(name=one.name, words=words, word_ports=tuple(next(ports) for _ in words))
    if isinstance(one, CategoryColumn) and isinstance(other, CategoryColumn):
        names = tuple(dict.fromkeys(one.categories + other.categories))
        fill = one.fill if one.fill < len(one.categories) else 0
        return CategoryColumn(name=one.name, port=next(ports), categories=names, fill=fill)
    if not (isinstance(one, NumberColumn) and isinstance(other, NumberColumn)):
        raise InputError(f"the builds read column {one.name!r} as different kinds of thing")
    coarse, fine = sorted([other, one], key=lambda column: column.high - column.low)
    codes = fine.domain
    if _same_scale(one, other):
        codes = Range.union([one.domain, other.domain])
    elif coarse.high - coarse.low > MOST_EDGES:
        raise InputError(
            f"the builds scale column {one.name!r} differently and both have over "
            f"{MOST_EDGES:,} codes for it, which is too many to compare"
        )
    changes = {"low": codes.low, "high": codes.high, "whole": one.whole and other.whole}
    return structs.replace(fine, port=next(ports), flag=None, **changes)


def _same_scale(one: NumberColumn, other: NumberColumn) -> bool:
    return (one.step, one.offset, one.rounding) == (other.step, other.offset, other.rounding)


def _port_bits(row: SymbolicRow, encoding: Encoding) -> list[int]:
    """What one build's ports carry for the shared row."""
    bits, logic, fields = [], row.logic, Fields(encoding)
    for column in encoding.columns:
        if isinstance(column, TextColumn):
            cells = (row.cells[place] for place in row.fields.places[column.name])
            by_word = {cell.field.word: cell.word.bits[0] for cell in cells}
            bits += [by_word[word] for word in column.words]
            continue
        cell = row.cell(column.name)
        if isinstance(column, NumberColumn):
            word = _number_code(cell, column)
            sentinels = fields[fields.place(column.name)].sentinels
            blanked = logic.any_of(_is_exactly(cell, value) for value in sentinels)
        else:
            word, blanked = _category_code(cell, column, encoding.missing)
        missing = logic.either(cell.missing, blanked)
        bits += [*word.unless(missing, column.fill).bits, *[missing] * bool(column.flag)]
    return bits


def _number_code(cell: SymbolicCell, column: NumberColumn) -> Word:
    shared, (low, high) = cell.field.number, column.domain
    assert shared
    word = cell.word.resized(column.domain.width, column.domain.signed)
    if not _same_scale(shared, column):
        word = word.unless(TRUE, low)
        for code in range(low + 1, high + 1):
            word = word.unless(cell.above(cut_at(shared, *column.lower_edge(code))), code)
    elif shared.domain != column.domain:
        word = word.unless(cell.word.at_most(low), low).unless(cell.word.at_least(high), high)
    return word


def _is_exactly(cell: SymbolicCell, value: float) -> int:
    assert cell.field.number
    reaches, passes = (cell.above(cut_at(cell.field.number, value, s)) for s in (False, True))
    return cell.search.logic.both(reaches, negate(passes))


def _category_code(
    cell: SymbolicCell, column: CategoryColumn, missing: tuple[str, ...]
) -> tuple[Word, int]:
    """The code and the flag, from the build's own encoder, which may forgive another spelling."""
    shared, flagged = cell.field.column, FALSE
    assert isinstance(shared, CategoryColumn)
    word = cell.word.resized(column.domain.width, False)
    names = pd.DataFrame({column.name: shared.categories}, dtype=object)
    sent = Encoding((column,), missing=missing).encode(names)
    for place, (code, *flag) in enumerate(sent.tolist()):
        if any(flag):
            flagged = word.logic.either(flagged, cell.word.equals(place))
        elif code != place:
            word = word.unless(cell.word.equals(place), code)
    return word, flagged

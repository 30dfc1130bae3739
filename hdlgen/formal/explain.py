"""Why one row gets its decision, and what would change it."""

import time
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from hdlgen.circuit import CategoryColumn, NumberColumn
from hdlgen.circuit.columns import category_text
from hdlgen.formal.class_change import ClassChange
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Field, Levels, Row, cell_text, raw_row
from hdlgen.formal.nearest import Counterfactual
from hdlgen.formal.reasons import Reason
from hdlgen.formal.values import range_text
from hdlgen.formal.verdict import Status
from hdlgen.formal.wording import explanation_text
from hdlgen.synth.ports import input_taps

REASON_SHARE = 0.7


@dataclass(frozen=True)
class Explanation:
    """A proved sufficient reason, a counterfactual, and whether each is proved minimal."""

    prediction: Any
    row: Row
    reason: dict[str, dict[str, Any]]
    reason_text: list[str]
    reason_is_minimal: bool
    controlling_inputs: dict[str, list[str]]
    nearest_change: dict[str, Any] | None
    change_is_nearest: bool
    missing: list[str]
    saturated: list[str]
    notes: list[str]

    @property
    def status(self) -> Status:
        """Unknown if time ran out before the reason and the change were both proved minimal."""
        return "proved" if self.reason_is_minimal and self.change_is_nearest else "unknown"

    def as_dict(self) -> dict[str, Any]:
        """What `hdlgen explain --json` prints."""
        return {"status": self.status, **asdict(self)}

    def __repr__(self) -> str:
        return explanation_text(self, "Decision")


def explain(design: Design, rows: pd.DataFrame, position: int, seconds: float) -> Explanation:
    start, frame = time.monotonic(), rows.iloc[[position]]
    row = raw_row(frame, 0)
    missing = [name for name, cell in row.items() if cell is None]
    saturated = [field.name for field in design.fields if _is_saturated(field, row[field.name])]
    optional = design.circuit.optional_columns
    needed = [field for field in design.fields if field.name not in optional]
    notes = [note for field in needed if (note := _note(field, row[field.name]))]
    design = _with_row_categories(design, row)
    fields, levels = design.fields, design.fields.levels(frame)[0]
    change = ClassChange(design, levels, seconds)
    change.search.deadline = start + seconds * REASON_SHARE
    reason = Reason(change)
    change.search.deadline = start + seconds
    nearest = Counterfactual(change)
    return Explanation(
        prediction=design.answer(change.code),
        row=row,
        reason=_reason_data(design, reason, row),
        reason_text=[allowed.text(fields[place]) for place, allowed in reason.box.items()],
        reason_is_minimal=reason.exact,
        controlling_inputs=controlling_inputs(design, levels),
        nearest_change=None if nearest.best is None else _change_data(change, row, nearest.best),
        change_is_nearest=nearest.exact,
        missing=missing,
        saturated=saturated,
        notes=notes,
    )


def controlling_inputs(design: Design, levels: Levels) -> dict[str, list[str]]:
    """By column, the AIG's inputs whose flip alone changes the decision."""
    codes, taps = design.fields.codes(levels[None]), input_taps(design.circuit)
    encoding, read = design.circuit.encoding, design.main_aig.read_inputs
    flipped = np.repeat(codes, len(read), axis=0)
    for trial, position in enumerate(read):
        wire, bit = taps[position]
        flipped[trial, wire] ^= 1 << bit
    controlling: dict[str, list[str]] = {}
    changed = design.runner.on_codes(flipped) != design.runner.on_codes(codes)
    for position in compress(read, changed):
        column = encoding.owners[taps[position][0]]
        controlling.setdefault(column.name, []).append(design.aig.input_names[position])
    return controlling


def _reason_data(design: Design, reason: Reason, row: Row) -> dict[str, dict[str, Any]]:
    data: dict[str, dict[str, Any]] = {}
    for place, allowed in reason.box.items():
        field = design.fields[place]
        if field.word is None:
            data[field.name] = allowed.data(field, row[field.name])
        else:
            words = data.setdefault(field.name, {"contains": [], "lacks": [], "missing": True})
            words["contains" if allowed.has(1) else "lacks"].append(field.word)
            words["missing"] = not words["contains"]
    return data


def _change_data(change: ClassChange, row: Row, levels: Levels) -> dict[str, Any]:
    design = change.design
    changed = design.fields.with_levels(row, change.levels, levels)
    (code,) = design.replay([changed])
    require_replayed(code != change.code, [changed])
    moves = {
        name: {"from": row[name], "to": new} for name, new in changed.items() if new != row[name]
    }
    return {"changes": moves, "row": changed, "prediction": design.answer(code)}


def _is_saturated(field: Field, cell: Any) -> bool:
    if cell is None or not field.number:
        return False
    return not field.codes.low <= field.number.steps(cell) <= field.codes.high


def _is_unseen(column: Any, cell: Any) -> bool:
    known = not isinstance(column, CategoryColumn) or category_text(cell) in column.categories
    return cell is not None and not known


def _note(field: Field, cell: Any) -> str:
    name, column = cell_text(field.name), field.column
    if field.word is not None:
        return ""
    if cell is None and field.sees_missing:
        return f"{name} is missing."
    if cell is None:
        return f"{name} is missing, and the circuit reads it as {cell_text(field.raw(field.fill))}."
    if isinstance(column, NumberColumn) and _is_saturated(field, cell):
        code = column.code(cell)
        return (
            f"{name} = {cell_text(cell)} lies beyond its port and is saturated: the circuit reads "
            f"it as {range_text(column, code, code)}."
        )
    if isinstance(column, CategoryColumn) and _is_unseen(column, cell):
        fate = "missing" if column.other is None else "none of the known ones"
        return f"{name} = {cell_text(cell)} was not seen in training and counts as {fate}."
    return ""


def _with_row_categories(design: Design, row: Row) -> Design:
    """Where an unseen category has a code of its own, let the row's category name that code."""
    encoding = design.circuit.encoding
    columns = tuple(
        replace(column, categories=(*column.categories, category_text(row[column.name])))
        if isinstance(column, CategoryColumn)
        and column.other == len(column.categories)
        and _is_unseen(column, row[column.name])
        else column
        for column in encoding.columns
    )
    if columns == encoding.columns:
        return design
    return Design(design.circuit.replace(encoding=replace(encoding, columns=columns)), design.aig)

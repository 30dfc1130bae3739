"""Prove or refute `CONDITION => CLASS`, for raw values."""

from dataclasses import replace

from hdlgen.circuit.phrases import number_text
from hdlgen.errors import UndecidedError
from hdlgen.formal.conditions import Bound, Condition, Rule, asked_missing, atoms, holds
from hdlgen.formal.coverage import coverage_notes
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Fields
from hdlgen.formal.search import Search
from hdlgen.formal.symbolic import SymbolicRow, bound_cut
from hdlgen.formal.values import range_text
from hdlgen.formal.verdict import Verdict, out_of_time
from hdlgen.logic.building import negate

NEVER = "Its condition can never hold, so the rule is vacuous and says nothing; check it."
ONLY_BEYOND = (
    "Its condition can never hold within the ports' ranges, where the rule is vacuous. It is met "
    "only by values beyond them, which the circuit reads as the end of the range."
)


def verify_rule(design: Design, rule: Rule, seconds: float) -> Verdict:
    search = Search(seconds)
    row = SymbolicRow(search, design.fields, asked_missing(rule.condition))
    condition, preferences = row.meets(rule.condition), row.preferences()
    notes = step_notes(design.fields, rule.condition)
    verdict = Verdict("rule", rule.text, "proved", row.domain(), notes=notes)
    try:
        if search.solve(condition) is None:
            return replace(verdict, status="unknown", vacuous=True, notes=[NEVER])
        if search.solve(condition, row.on_ports()) is None:
            notes.append(ONLY_BEYOND)
        output = design.output(search.logic, row.port_bits())
        obeyed = search.logic.any_of(output.within(*span) for span in rule.allowed)
        point = search.find(negate(obeyed), condition, *preferences)
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[out_of_time()])
    if point is None:
        return replace(verdict, notes=[*notes, *coverage_notes(design.circuit, rule)])
    rows = [row.row(point)]
    (code,) = design.replay(rows)
    require_replayed(holds(rule.condition, rows[0]) and not rule.allows(code), rows)
    answers = [design.answer(code)]
    return replace(verdict, status="refuted", counterexample=rows, predictions=answers)


def step_notes(fields: Fields, condition: Condition) -> list[str]:
    """Say where the circuit can't see a threshold, because values on both sides share a code."""
    notes = []
    for bound in atoms(condition):
        field = fields[fields.place(bound.column)]
        if not isinstance(bound, Bound):
            continue
        cut = bound_cut(field, bound)
        if cut.below_code == cut.above_code:
            low, high = (None if cut.above_code == end else cut.above_code for end in field.codes)
            notes.append(
                f"The threshold {number_text(bound.number)} falls inside one step of "
                f"{field.name} ({range_text(field.column, low, high)}), whose values all get the "
                "same decision. The answer is for the raw values."
            )
    return list(dict.fromkeys(notes))

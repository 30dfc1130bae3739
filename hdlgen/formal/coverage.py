"""The cells that meet a rule's condition but lie outside its proof.

A proof takes a column of whole numbers to hold only those, a value within a hair of a step's edge
to be on it, and a category to be a known one.
"""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from hdlgen.circuit import CategoryColumn, Circuit, NumberColumn
from hdlgen.circuit.columns import EDGE_DECIMALS, Gap
from hdlgen.circuit.statement import gap_text
from hdlgen.formal.conditions import Among, Bound, Rule, meeting_bounds, signed_atoms
from hdlgen.formal.language import parse_rule
from hdlgen.formal.values import cut_at

REMEDY = "`predict` warns of such rows, and a build with this rule answers them rightly or refuses."


def uncovered_gaps(circuit: Circuit, rule: Rule) -> Iterator[tuple[NumberColumn, Gap]]:
    """Values that meet one of the rule's bounds, but get the code of values that don't."""
    encoding, proved = circuit.encoding, set(meeting_bounds(rule.condition))
    # For whole numbers, the parser leaves out the side of `!=` that lies beyond the port.
    columns = (
        replace(c, whole=False) if isinstance(c, NumberColumn) else c for c in encoding.columns
    )
    literal = parse_rule(rule.text, replace(encoding, columns=tuple(columns)), circuit.output)
    for bound in meeting_bounds(literal.condition):
        column = encoding.column(bound.column)
        assert isinstance(column, NumberColumn)
        if bound in proved:
            yield from ((column, gap) for gap in _gap(column, bound))
        elif bound.strict:
            yield column, (bound.number, None) if bound.up else (None, bound.number)


def open_categories(rule: Rule) -> list[str]:
    """The columns in which a category that was never seen would meet the condition."""
    atoms = (atom for atom, truth in signed_atoms(rule.condition) if truth)
    return [atom.column for atom in atoms if isinstance(atom, Among) and atom.takes_others]


def coverage_notes(circuit: Circuit, rule: Rule) -> list[str]:
    """What `predict` refuses so that the rule holds, or else the limits of its proof."""
    cells = {
        f"{column.name} {gap_text(gap)}": gap in column.refused
        for column, gap in uncovered_gaps(circuit, rule)
    }
    for column in map(circuit.encoding.column, open_categories(rule)):
        assert isinstance(column, CategoryColumn)
        cells[f"an unknown category of {column.name}"] = column.refuses_others
    notes = []
    if refused := [text for text, is_refused in cells.items() if is_refused]:
        notes.append(f"`predict` refuses {'; '.join(refused)}, which the circuit would misread.")
    if left := [text for text, is_refused in cells.items() if not is_refused]:
        notes.append(
            f"Limit: the proof does not cover {'; '.join(left)}, which the circuit may misread: "
            f"it rounds any fraction in a column of whole numbers. {REMEDY}"
        )
    return notes


def _gap(column: NumberColumn, bound: Bound) -> Iterator[Gap]:
    number, outward = bound.number, math.inf if bound.up else -math.inf
    cut = cut_at(column, number, strict=bound.strict == bound.up)
    nearest = math.nextafter(number, outward) if bound.strict else number
    excluded = math.nextafter(nearest, -outward)
    hair = column.step / 10**EDGE_DECIMALS
    if bound.up and column.code(nearest) < cut.above_code:
        yield excluded, max(column.lower_edge(cut.above_code)[0], number + hair)
    elif not bound.up and column.code(nearest) > cut.below_code:
        edge = min(column.lower_edge(cut.below_code + 1)[0], number)
        yield min(float(f"{edge - hair:.16g}"), math.nextafter(edge, outward)), excluded

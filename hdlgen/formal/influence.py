"""What changing one column alone can do: monotonicity and independence."""

from dataclasses import replace

from hdlgen.circuit import ClassOutput, Output, ValueOutput
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import UndecidedError
from hdlgen.formal.search import Search
from hdlgen.formal.subject import Subject, require_replayed
from hdlgen.formal.symbols import Unknowns
from hdlgen.formal.verdict import OUT_OF_TIME, Verdict
from hdlgen.logic.building import TRUE, negate
from hdlgen.logic.words import Word


def monotone_claim(monotone: Monotone, output: Output) -> str:
    change = f"{'raising' if monotone.up else 'lowering'} {monotone.column} alone never"
    if not isinstance(output, ClassOutput):
        return f"{change} lowers the predicted value"
    if monotone.class_index is None:
        return f"{change} lowers the class ({' < '.join(output.names)})"
    return f"{change} turns {output.names[monotone.class_index]} into another class"


def verify_monotone(subject: Subject, monotone: Monotone, seconds: float) -> Verdict:
    """It is enough to compare each code with the next, as longer moves are made of such steps."""
    search, output = Search(seconds), subject.circuit.output
    logic, row = search.logic, Unknowns(search, subject.fields)
    verdict = Verdict("monotone", monotone_claim(monotone, output), "proved", row.domain())
    cell = row.cell(monotone.column)
    raised = [
        bit
        for each in row.cells
        for bit in each.port_bits(each.word.plus_one() if each is cell else None)
    ]
    order = slice(None, None, 1 if monotone.up else -1)
    before, after = [subject.output(logic, bits) for bits in (row.port_bits(), raised)][order]
    has_next = cell.present(cell.word.at_most(cell.field.codes.high - 1))
    next_trained = cell.word.at_most(cell.field.trained.high - 1)
    wishes = [logic.both(wish, next_trained) for wish in row.wishes()[:2]]
    try:
        point = search.find(_breaks(monotone, output, before, after), has_next, *wishes)
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[OUT_OF_TIME])
    if point is None:
        return verdict
    lower = row.row(point)
    rows = [lower, lower | {monotone.column: cell.field.raw(int(cell.levels(point)) + 1)}][order]
    codes = subject.replay(rows)
    answers = list(map(subject.answer, codes))
    if monotone.class_index is None:
        ranks = answers if isinstance(output, ValueOutput) else codes
        require_replayed(ranks[0] > ranks[1], rows)
    else:
        require_replayed(codes[0] == monotone.class_index != codes[1], rows)
    return replace(verdict, status="refuted", counterexample=rows, predictions=answers)


def _breaks(monotone: Monotone, output: Output, before: Word, after: Word) -> int:
    if monotone.class_index is not None:
        kept = after.equals(monotone.class_index)
        return before.logic.both(before.equals(monotone.class_index), negate(kept))
    reversed_scale = isinstance(output, ValueOutput) and output.scale < 0
    return after.exceeds(before) if reversed_scale else before.exceeds(after)


def verify_ignores(subject: Subject, column: str, seconds: float) -> Verdict:
    search = Search(seconds)
    logic, row = search.logic, Unknowns(search, subject.fields)
    verdict = Verdict("ignores", f"the decision never depends on {column}", "proved", row.domain())
    pair = row, row.with_another(column)
    one, other = (subject.output(logic, each.port_bits()) for each in pair)
    wishes = list(map(logic.both, *(each.wishes() for each in pair)))
    try:
        point = search.find(one.differs(other), TRUE, *wishes)
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[OUT_OF_TIME])
    if point is None:
        return verdict
    rows = [each.row(point) for each in pair]
    codes = subject.replay(rows)
    require_replayed(codes[0] != codes[1], rows)
    answers = list(map(subject.answer, codes))
    return replace(verdict, status="refuted", counterexample=rows, predictions=answers)

"""Prove or refute that the prediction is independent of a column."""

from dataclasses import replace

from hdlgen.errors import UndecidedError
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.search import Search
from hdlgen.formal.symbolic import SymbolicRow
from hdlgen.formal.verdict import Verdict, out_of_time
from hdlgen.logic.building import TRUE


def verify_ignores(design: Design, column: str, seconds: float) -> Verdict:
    search = Search(seconds, is_miter=True)
    logic, row = search.logic, SymbolicRow(search, design.fields)
    verdict = Verdict("ignores", f"the decision never depends on {column}", "proved", row.domain())
    pair = row, row.with_fresh_column(column)
    one, other = (design.output(logic, each.port_bits()) for each in pair)
    preferences = list(map(logic.both, *(each.preferences() for each in pair)))
    try:
        point = search.find(one.differs(other), TRUE, *preferences)
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[out_of_time()])
    if point is None:
        return verdict
    rows = [each.row(point) for each in pair]
    codes = design.replay(rows)
    require_replayed(codes[0] != codes[1], rows)
    answers = list(map(design.answer, codes))
    return replace(verdict, status="refuted", counterexample=rows, predictions=answers)

"""A risk score, read back from its circuit: lines with points, a cut-off, and a table of risks."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdlgen.circuit.blocks import Members, Thresholds, WeightedSums
from hdlgen.circuit.calibration import RiskTable
from hdlgen.circuit.columns import CategoryColumn, Codes
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.outputs import SCORE as SCORE
from hdlgen.circuit.phrases import one_of, wire_phrase


class Line(NamedTuple):
    """The `points` for a row on which `wire` is 1, or is 0 if `negated`.

    `categories` are those that earn the points, if the line is about a set of them.
    """

    column: str
    condition: str
    points: int
    wire: int
    negated: bool
    categories: tuple[str, ...] = ()


class Risk(NamedTuple):
    """A row of the table of risks, in words."""

    total: int
    risk: str
    interval: str
    rows: int


def is_score(circuit: Circuit) -> bool:
    return circuit.method == SCORE and SCORE in circuit.outputs


def score_lines(circuit: Circuit) -> list[Line]:
    """The lines of a column stand together, and the columns that can add most come first."""
    block, index = circuit.driver(circuit.outputs[SCORE]) or (None, 0)
    assert isinstance(block, WeightedSums)
    by_column: dict[str, list[tuple[tuple[int, ...], Line]]] = defaultdict(list)
    for term, weight in block.terms[index]:
        wire, negated = block.inputs[term], weight < 0
        test, place = _test(circuit, wire)
        column = circuit.encoding.owners[port := test.inputs[place]]
        is_flag = circuit.encoding.ports[port] != column.ports[0]
        edge = test.thresholds[place] if isinstance(test, Thresholds) else 0
        line = Line(column.name, wire_phrase(circuit, wire, negated), abs(weight), wire, negated)
        if isinstance(test, Members) and isinstance(column, CategoryColumn):
            # "Is not A" would be true of a category that training never saw, which earns nothing.
            named = tuple(column.categories[code] for code in test.sets[place])
            line = line._replace(condition=f"{column.name} is {one_of(named)}", categories=named)
        # Of the lines in one direction, that which the fewest values meet comes last.
        by_column[column.name].append(((is_flag, not negated, -edge if negated else edge), line))
    columns = sorted(by_column.values(), key=lambda own: -sum(line.points for _, line in own))
    return [line for own in columns for _, line in sorted(own)]


def possible_totals(circuit: Circuit) -> list[int]:
    """Two lines on one port may exclude each other, so not every sum of points can occur."""
    by_port: dict[int, list[Line]] = defaultdict(list)
    for line in score_lines(circuit):
        test, place = _test(circuit, line.wire)
        by_port[test.inputs[place]].append(line)
    totals, missing = {0}, _missing_row(circuit)
    for port, lines in by_port.items():
        edges = {circuit.encoding.ports[port].domain.low, int(missing[0, port])}
        for test, place in (_test(circuit, line.wire) for line in lines):
            edges |= (
                {test.thresholds[place]} if isinstance(test, Thresholds) else {*test.sets[place]}
            )
        codes = np.zeros((len(edges), len(circuit.encoding.ports)), np.int64)
        codes[:, port] = sorted(edges)
        holds = circuit.values(codes, [line.wire for line in lines]) != [[x.negated] for x in lines]
        earned = {*(np.array([line.points for line in lines]) @ holds).tolist()}
        totals = {total + points for total in totals for points in earned}
    return sorted(totals)


def missing_note(circuit: Circuit) -> str:
    """What a missing cell earns. Where every value of a column earns points, it gets the fewest."""
    lines, earned = score_lines(circuit), defaultdict[str, int](int)
    values = circuit.values(_missing_row(circuit), [line.wire for line in lines])
    for line, (value,) in zip(lines, values, strict=True):
        earned[line.column] += line.points * int(value != line.negated)
    exceptions = ", ".join(f"{points} for {name}" for name, points in earned.items() if points)
    return f"A missing value adds no points{f', except {exceptions}' * bool(exceptions)}."


def cutoff(circuit: Circuit) -> tuple[int, int]:
    """The total from which the positive class is given, rules aside, and that class."""
    decision = find_decision(circuit)
    assert decision and decision.threshold is not None
    return decision.threshold, decision.classes[1]


def risk_rows(table: RiskTable) -> list[Risk]:
    columns = zip(table.totals, table.risks, table.lows, table.highs, table.rows, strict=True)
    return [
        Risk(total, f"{percent(risk)} %", f"{percent(low)} to {percent(high)}", rows)
        for total, risk, low, high, rows in columns
    ]


def percent(share: float) -> str:
    """No more digits than a risk deserves, and never a certainty."""
    if not 0.001 <= share <= 0.999:
        return "<0.1" if share < 0.5 else ">99.9"
    return f"{100 * share:.{0 if 0.0995 <= share < 0.99 else 1}f}"


def card_text(circuit: Circuit, names: list[str]) -> list[str]:
    (needed, positive), lines = cutoff(circuit), score_lines(circuit)
    text = [
        f"Scorecard: {names[positive]} if the points add up to {needed} or more, "
        f"else {names[1 - positive]}.",
        *(f"  {line.points:+4d}  if {line.condition}" for line in lines),
    ]
    text.append(missing_note(circuit))
    if isinstance(circuit.calibration, RiskTable):
        text += [f"Risk of {names[positive]} by total, with 95 % intervals:"]
        text += [
            f"  {total:4d}: {risk:>7}  ({interval}; {rows:,} training row{'s' * (rows != 1)})"
            for total, risk, interval, rows in risk_rows(circuit.calibration)
        ]
    return text


def score_summary(circuit: Circuit) -> dict[str, Any]:
    """The score as plain data."""
    (needed, positive), lines, table = cutoff(circuit), score_lines(circuit), circuit.calibration
    risks = []
    if isinstance(table, RiskTable):
        columns = zip(table.totals, table.risks, table.lows, table.highs, table.rows, strict=True)
        risks = [
            {"score": total, "risk": risk, "risk_interval": [low, high], "rows": rows}
            for total, risk, low, high, rows in columns
        ]
    return {
        "conditions": len(lines),
        "positive": circuit.class_output("a score").names[positive],
        "cutoff": needed,
        "points": [
            {"column": x.column, "condition": x.condition, "points": x.points} for x in lines
        ],
        "risks": risks,
    }


def _missing_row(circuit: Circuit) -> Codes:
    names = [column.name for column in circuit.encoding.columns]
    return circuit.encoding.encode(pd.DataFrame(np.nan, index=[0], columns=names))


def _test(circuit: Circuit, wire: int) -> tuple[Thresholds | Members, int]:
    block, place = circuit.driver(wire) or (None, 0)
    assert isinstance(block, Thresholds | Members)
    return block, place

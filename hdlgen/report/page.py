"""One self-contained HTML page about a circuit, for a reader who is not an engineer."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from hdlgen.circuit import CategoryColumn, Circuit, ClassOutput, NumberColumn, TextColumn
from hdlgen.circuit.calibration import RiskTable
from hdlgen.circuit.columns import fill_text, number_text
from hdlgen.circuit.model_file import fingerprint
from hdlgen.circuit.points import cutoff, is_score, missing_note, risk_rows, score_lines
from hdlgen.circuit.scorecards import decision_lines, rule_lines
from hdlgen.circuit.statement import port_statements, sentinel_texts, statement_terms
from hdlgen.formal.design import Design
from hdlgen.formal.fields import Field, Row
from hdlgen.formal.verdict import Record
from hdlgen.report.browser import browser_model
from hdlgen.report.costs import cost_lines, price_lines, sureness
from hdlgen.report.performance import score_text
from hdlgen.report.plots import calibration_plot, roc_plot
from hdlgen.report.risks import cutoff_text
from hdlgen.report.stability import choice_rows, spread_rows
from hdlgen.synth.ports import unread_columns

# With more columns than this, as in an image, the lists of them start folded.
MANY_COLUMNS = 60
# The table of risks stands in parts side by side, each of about this many totals.
TOTALS_IN_A_PART, MOST_PARTS = 14, 3
MOST_CONFUSIONS = 15
# A sheet of A4 holds about this many of the card's rows, of this many letters. Headings and notes
# take some rows, and below the least scale the print is too small to read.
SHEET_ROWS, ROW_LETTERS, FRAME_ROWS, LEAST_SCALE = 46, 80, 15, 0.6

_TEMPLATES = Environment(
    loader=PackageLoader("hdlgen.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _with_signs(text: str) -> str:
    return text.replace(" >= ", " ≥ ").replace(" <= ", " ≤ ")


_TEMPLATES.filters["count"] = "{:,}".format
_TEMPLATES.filters["percent"] = lambda share: f"{100 * share:.1f} %"
_TEMPLATES.filters["signs"] = _with_signs


def report_page(
    design: Design,
    summary: dict[str, Any],
    proofs: Sequence[Record],
    measured: tuple[str, dict[str, Any]] | None = None,
    rows: Sequence[Row] = (),
    signal: dict[str, Any] | None = None,
) -> bytes:
    """`summary` may be empty, as for an exported circuit. Only `rows` put data into the page.

    `measured` is a table's name and the performance on it, to show after the summary's.
    `signal` has the figures of a signal circuit.
    """
    circuit, fields, encoding = design.circuit, design.fields, design.circuit.encoding
    unread = unread_columns(circuit, design.aig)
    firsts = [fields[places[0]] for places in fields.places.values() if places]
    used = [_column(field, circuit) for field in firsts if field.name not in unread]
    read = [column for column in encoding.columns if column.name not in unread]
    built = [(summary["scored_on"], summary["circuit"])] if "circuit" in summary else []
    score, lines = _score(circuit) if is_score(circuit) else None, decision_lines(circuit)
    page = _TEMPLATES.get_template("page.html").render(
        target=circuit.output.column,
        classes=circuit.output.names if isinstance(circuit.output, ClassOutput) else None,
        method=circuit.method,
        fingerprint=fingerprint(circuit),
        aig=design.aig,
        summary=summary,
        results=[*built, *([measured] if measured else [])],
        score=score,
        scorecard=list(map(_scorecard_line, lines)),
        card_scale=_card_scale(score, lines),
        has_rules=bool(rule_lines(circuit)),
        prices=price_lines(summary),
        costs=cost_lines(summary),
        proofs=proofs,
        signal=signal,
        used=used,
        unread=unread,
        ports=[each for column in read for each in port_statements(encoding, column)],
        terms=statement_terms(encoding),
        folded=len(used) > MANY_COLUMNS,
        row_count=len(rows),
        model=browser_model(design, unread, rows),
        # Functions that the templates call.
        claim_text=_claim_text,
        sureness=sureness,
        score_text=score_text,
        cutoff_text=cutoff_text,
        roc_plot=roc_plot,
        calibration_plot=calibration_plot,
        spread_rows=spread_rows,
        choice_rows=choice_rows,
        confusions=_commonest_confusions,
    )
    return page.encode()


def _column(field: Field, circuit: Circuit) -> dict[str, Any]:
    column = field.column
    if isinstance(column, TextColumn):
        return {"name": field.name, "kind": "text", "trained": "free text", "start": ""}
    shown = {
        "name": field.name,
        "fill": fill_text(column),
        "sentinels": sentinel_texts(circuit.encoding, column),
    }
    if isinstance(column, NumberColumn):
        seen = " to ".join(number_text(float(f"{end:.5g}")) for end in column.seen)
        return shown | {"kind": "number", "trained": seen, "start": field.raw(field.typical)}
    assert isinstance(column, CategoryColumn)
    return shown | {
        "kind": "category",
        "trained": f"{len(column.categories)} categories",
        "categories": column.categories,
        "has_other": column.other is not None,
        "start": field.typical,
    }


def _score(circuit: Circuit) -> dict[str, Any]:
    names, (needed, positive) = circuit.class_output("a score").names, cutoff(circuit)
    table = circuit.calibration
    risks = risk_rows(table) if isinstance(table, RiskTable) else []
    parts = min(MOST_PARTS, math.ceil(len(risks) / TOTALS_IN_A_PART)) or 1
    size = math.ceil(len(risks) / parts) or 1
    return {
        "positive": names[positive],
        "negative": names[1 - positive],
        "cutoff": needed,
        "missing": missing_note(circuit),
        "rules": list(map(_with_signs, rule_lines(circuit))),
        "lines": [x._replace(condition=_with_signs(x.condition)) for x in score_lines(circuit)],
        "risks": [risks[at : at + size] for at in range(0, len(risks), size)],
    }


def _card_scale(score: dict[str, Any] | None, lines: list[str]) -> float:
    """The scale at which the card prints on one sheet, or 1 if it would be too small to read."""
    if score:
        lines = [*score["rules"], *(line.condition for line in score["lines"])]
    rows = FRAME_ROWS + sum(math.ceil(len(line) / ROW_LETTERS) for line in lines)
    rows += max(map(len, score["risks"]), default=0) if score else 0
    return 1 if rows * LEAST_SCALE > SHEET_ROWS else round(min(1, SHEET_ROWS / rows), 2)


def _scorecard_line(line: str) -> dict[str, Any]:
    """Split off the points, so that they can stand in a column of their own."""
    points = re.fullmatch(r"(?s)\s+([-+]\d+)  (.*)", line)
    depth = 0 if points else (len(line) - len(line.lstrip(" "))) // 2
    text = points[2] if points else line.strip()
    return {"points": points[1] if points else "", "text": _with_signs(text), "depth": depth}


def _claim_text(proof: Record) -> str:
    """A rule as a sentence. One with an arrow inside a name stays as it was typed."""
    if proof.kind != "rule" or len(sides := proof.claim.split("=>")) != 2:
        return proof.claim
    return _with_signs(f"whenever {sides[0].strip()}, the answer is {sides[1].strip()}")


def _commonest_confusions(scores: dict[str, Any]) -> list[tuple[str, str, int]]:
    """The true class, the answer and the number of rows, where a whole matrix would not fit."""
    counts, names = np.array(scores["confusion"]), scores["classes"]
    np.fill_diagonal(counts, 0)
    order = np.argsort(-counts, axis=None, kind="stable")[:MOST_CONFUSIONS]
    pairs = zip(*np.unravel_index(order, counts.shape), strict=True)
    return [(names[a], names[b], int(counts[a, b])) for a, b in pairs if counts[a, b]]

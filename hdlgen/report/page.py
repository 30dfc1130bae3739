"""One self-contained HTML page about a circuit, for a reader who is not an engineer."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from hdlgen.circuit import CategoryColumn, ClassOutput, NumberColumn, TextColumn
from hdlgen.circuit.columns import EDGE_DECIMALS, sentinels
from hdlgen.circuit.model_file import fingerprint
from hdlgen.circuit.phrases import number_text
from hdlgen.circuit.scorecards import scorecard
from hdlgen.formal.design import Design
from hdlgen.formal.fields import Field, Row
from hdlgen.formal.verdict import Record
from hdlgen.report.costs import cost_lines
from hdlgen.report.performance import RATES, score_text
from hdlgen.synth.ports import unread_columns

# With more columns than this, as in an image, the lists of them start folded.
MANY_COLUMNS = 60


def report_page(
    design: Design,
    summary: dict[str, Any],
    proofs: Sequence[Record],
    measured: tuple[str, dict[str, Any]] | None = None,
    rows: Sequence[Row] = (),
) -> bytes:
    """`summary` may be empty, as for an exported circuit. Only `rows` put data into the page.

    `measured` is a table's name and the performance on it, to show in place of the summary's.
    """
    scored_on, scores = measured or (summary.get("scored_on"), summary.get("circuit"))
    circuit, fields = design.circuit, design.fields
    unread = unread_columns(circuit, design.aig)
    firsts = [fields[places[0]] for places in fields.places.values() if places]
    used = [_column(field) for field in firsts if field.name not in unread]
    templates = Environment(
        loader=PackageLoader("hdlgen.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        target=circuit.output.column,
        classes=circuit.output.names if isinstance(circuit.output, ClassOutput) else None,
        method=circuit.method,
        fingerprint=fingerprint(circuit),
        aig=design.aig,
        summary=summary,
        scores=scores,
        scored_on=scored_on,
        rates=RATES,
        score_text=score_text,
        scorecard=list(map(_scorecard_line, scorecard(circuit))),
        costs=cost_lines(summary),
        proofs=proofs,
        used=used,
        unread=unread,
        folded=len(used) > MANY_COLUMNS,
        row_count=len(rows),
        model=_browser_model(design, unread, rows),
    )
    return page.encode()


def _column(field: Field) -> dict[str, Any]:
    column = field.column
    shown = {"name": field.name, "domain": field.domain_text(field.sees_missing)}
    if isinstance(column, NumberColumn):
        seen = " to ".join(number_text(float(f"{end:.7g}")) for end in column.seen)
        return shown | {"kind": "number", "trained": seen, "start": field.raw(field.typical)}
    if isinstance(column, CategoryColumn):
        choices = {"categories": column.categories, "start": field.typical}
        return shown | {
            "kind": "category",
            "trained": f"{len(column.categories)} categories",
            **choices,
        }
    return shown | {"kind": "text", "trained": "free text", "start": ""}


def _scorecard_line(line: str) -> dict[str, Any]:
    """Split off the points, so that they can stand in a column of their own."""
    points = re.fullmatch(r"(?s)\s+([-+]\d+)  (.*)", line)
    depth = 0 if points else (len(line) - len(line.lstrip(" "))) // 2
    text = points[2] if points else line.strip()
    text = text.replace(" >= ", " ≥ ").replace(" <= ", " ≤ ")
    return {"points": points[1] if points else "", "text": text, "depth": depth}


def _browser_model(design: Design, unread: list[str], rows: Sequence[Row]) -> dict[str, Any]:
    """What the page's script needs to encode a row and to simulate the AIG."""
    circuit, columns, first_input = design.circuit, [], 0
    for column in circuit.encoding.columns:
        if column.name not in unread:
            missing_values = (
                []
                if isinstance(column, TextColumn)
                else sentinels(circuit.encoding.missing, column.name)
            )
            place = {"input": first_input, "width": column.ports[0].span.width}
            columns.append(msgspec.to_builtins(column) | place | {"sentinels": missing_values})
        first_input += sum(port.span.width for port in column.ports)
    output = circuit.output
    return {
        "columns": columns,
        "edge": 10**EDGE_DECIMALS,
        "inputs": first_input,
        "gates": design.aig.gates.ravel().tolist(),
        "outputs": list(map(int, design.main_aig.outputs)),
        "signed": circuit.output_range.signed,
        "meaning": {"classes": output.names}
        if isinstance(output, ClassOutput)
        else {"scale": output.scale, "offset": output.offset},
        "rows": [[row[column["name"]] for column in columns] for row in rows],
    }

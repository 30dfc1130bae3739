"""What the report's script needs to encode a row and to simulate the AIG."""

from collections.abc import Sequence
from typing import Any

import msgspec

from hdlgen.circuit import ClassOutput, TextColumn
from hdlgen.circuit.calibration import RiskTable
from hdlgen.circuit.columns import EDGE_DECIMALS, sentinels
from hdlgen.circuit.points import SCORE, cutoff, is_score, risk_rows
from hdlgen.formal.design import Design
from hdlgen.formal.fields import Row


def browser_model(design: Design, unread: list[str], rows: Sequence[Row]) -> dict[str, Any]:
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
        "score": _score(design),
        "rows": [[row[column["name"]] for column in columns] for row in rows],
    }


def _score(design: Design) -> dict[str, Any] | None:
    """The AIG's literals for the total, and the words for each total's risk."""
    if not is_score(design.circuit):
        return None
    aig, table = design.aig, design.circuit.calibration
    pairs = zip(aig.output_names, aig.outputs, strict=True)
    rows = risk_rows(table) if isinstance(table, RiskTable) else []
    needed, positive = cutoff(design.circuit)
    return {
        "cutoff": needed,
        "classes": [1 - positive, positive],
        "outputs": [int(literal) for name, literal in pairs if name.startswith(f"{SCORE}[")],
        "risks": {str(row.total): f"{row.risk} ({row.interval})" for row in rows},
    }

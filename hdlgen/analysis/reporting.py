"""`hdlgen.write_report`."""

from os import PathLike
from pathlib import Path
from typing import Any

from hdlgen.analysis.evaluating import evaluate
from hdlgen.analysis.opening import Opened
from hdlgen.analysis.signals import report_figures
from hdlgen.analysis.tables import GivenRows
from hdlgen.artifacts.proofs import built_proofs, load_proofs
from hdlgen.artifacts.saving import AIGER, MODEL, REPORT, SUMMARY, VERILOG, write_file
from hdlgen.data.signal_rows import given_signal_rows
from hdlgen.errors import InputError, option
from hdlgen.formal.fields import raw_row
from hdlgen.learn.settings import require_count
from hdlgen.report.page import report_page


def write_report(
    circuit: Any,
    path: str | PathLike[str] | None = None,
    X: Any = None,
    y: Any = None,
    *,
    by: Any = None,
    groups: Any = None,
    include_rows: int = 0,
    table_name: str = "a further table",
) -> Path:
    """Write one self-contained HTML page about a circuit, and return its path.

    `circuit` is a `Circuit`, a fitted estimator, or a build folder, where the page goes if there
    is no `path`. The page has the build's figures, and those of `evaluate` on X, y, `by` and
    `groups` under `table_name`. It holds no rows but the first `include_rows` of X.
    """
    opened = Opened(circuit)
    require_count(option("include_rows"), include_rows, least=0)
    if X is None and (include_rows or y is not None or by is not None or groups is not None):
        raise InputError("y, by, groups and include_rows need the rows, as X")
    if path is None and not opened.folder:
        raise InputError("give the path of the page to write, such as report.html")
    if path is not None and Path(path).name in (MODEL, SUMMARY, AIGER, VERILOG):
        raise InputError(f"{path} is the name of a circuit's own file; choose another")
    measured, included = None, []
    is_signal = opened.circuit.front_end
    if X is not None:
        X, y = (given_signal_rows(opened.circuit, X, y), None) if is_signal else (X, y)
        scores = evaluate(opened, X, y, by=by, groups=groups)
        measured = table_name, scores.as_dict()
        features = GivenRows(opened.circuit, X).features[:include_rows] if include_rows else []
        included = [raw_row(features, at) for at in range(len(features))]
    proofs = load_proofs(opened.folder) if opened.folder else built_proofs(opened.summary)
    signal = report_figures(opened, X, include_rows) if is_signal else None
    page = report_page(opened.design, opened.summary, proofs, measured, included, signal)
    if path is not None:
        write_file(Path(path), page)
        return Path(path)
    assert opened.folder
    opened.folder.add({REPORT: page})
    return opened.folder.path / REPORT

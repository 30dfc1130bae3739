"""Stream a table or a recording through a board, and compare every answer with the model's."""

import argparse
import time
from pathlib import Path
from typing import Any

from hdlgen.cli.board_flags import add_baud_flag, amount, count
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_reading_flags, add_row_arguments, table_options
from hdlgen.cli.table_output import check_output, table_outcome
from hdlgen.errors import CheckError

SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    parser.add_argument(
        "--port",
        required=True,
        metavar="DEVICE",
        help="the board's serial port, such as /dev/ttyUSB1 or COM4; sim simulates the board",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="write the board's answers as a CSV"
    )
    parser.add_argument(
        "--rows", type=count, metavar="N", help="send only the first N rows, windows or events"
    )
    add_baud_flag(parser)
    parser.add_argument(
        "--timeout",
        type=amount,
        default=0.5,
        metavar="SECONDS",
        help="how long to wait for a reply before asking again (default: 0.5)",
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    import numpy as np
    import pandas as pd

    from hdlgen.artifacts.board_runs import connect, run_on_board
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.data.reading import read_rows
    from hdlgen.data.signal_rows import SignalRows

    check_output(args.output, args.folder, args.data)
    folder = BuildFolder(args.folder)
    rows = read_rows(args.data, folder.circuit, table_options(args))
    with connect(folder, args.port, args.baud, args.timeout) as link:
        started = time.monotonic()
        answers, expected = run_on_board(link, folder, rows, args.rows)
        seconds = time.monotonic() - started
    wrong = np.flatnonzero(answers != expected).tolist()
    report = {
        "port": args.port,
        "rows": len(answers),
        "mismatches": len(wrong),
        "first_mismatches": [
            {"row": row, "expected": expected[row], "board": answers[row]} for row in wrong[:SHOWN]
        ],
        "resent": link.resent,
        "seconds": round(seconds, 3),
    }
    if wrong:
        return Outcome(_text(report), report, CheckError.exit_code)
    predictions = folder.circuit.output.decode(answers)
    if args.output is None:
        return Outcome(_text(report), report | {"predictions": predictions.tolist()})
    places = rows.places[: len(answers)] if isinstance(rows, SignalRows) else pd.DataFrame()
    written = table_outcome(places.assign(prediction=predictions), args.output, report)
    return Outcome(f"{_text(report)}\n{written.text}", written.data)


def _text(report: dict[str, Any]) -> str:
    verdict = "FAIL" if report["mismatches"] else "PASS"
    board = "the simulated board" if report["port"] == "sim" else report["port"]
    lines = [
        f"{verdict}: {report['rows']:,} rows through {board} in {report['seconds']:.1f} s, "
        f"{report['mismatches']:,} mismatches with the model"
    ]
    lines += [
        "  row {row}: the model gives code {expected}, the board {board}".format(**row)
        for row in report["first_mismatches"]
    ]
    if report["resent"]:
        lines.append(f"{report['resent']:,} requests were lost or damaged, and were sent again")
    return "\n".join(lines)

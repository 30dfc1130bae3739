"""Learn a circuit from a table, or convert a trained model, then check and measure it."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hdlgen.artifacts.saving import check_folder, write_file
from hdlgen.artifacts.targets import DEFAULT_TARGETS, files_of
from hdlgen.boards.catalogue import BUFFER_CELLS
from hdlgen.cli.build_flags import (
    add_goal_flags,
    add_method_flags,
    add_target_flags,
    shared_options,
)
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.setting_flags import given_settings
from hdlgen.cli.table_flags import (
    add_learning_flags,
    add_reading_flags,
    add_signal_flags,
    table_options,
)
from hdlgen.cli.table_output import check_output
from hdlgen.data.options import HOLDOUT
from hdlgen.errors import InputError
from hdlgen.progress import log

if TYPE_CHECKING:
    from hdlgen.flow.pipeline import Built


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="?",
        help="a table, recording, PLA or .npz file (default: scikit-learn's breast-cancer table)",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, default=Path("out"), help="default: out"
    )
    scoring = parser.add_mutually_exclusive_group()
    scoring.add_argument("--test", metavar="FILE", type=Path, help="score on this table")
    scoring.add_argument(
        "--holdout",
        metavar="FRACTION",
        type=float,
        help=f"share of the rows kept back for scoring (default: {HOLDOUT}; 0 trains on all)",
    )
    parser.add_argument(
        "--save-holdout", metavar="FILE", type=Path, help="write the holdout's row numbers here"
    )
    parser.add_argument(
        "--cross-validate",
        metavar="K",
        type=int,
        help="also repeat the whole build in K folds, to see how its scores and choices vary",
    )
    parser.add_argument(
        "--board", metavar="NAME", help="set --max-luts to what this board has beside its link"
    )
    add_goal_flags(parser)
    _add_model_flags(parser)
    add_target_flags(parser)
    add_learning_flags(parser)
    add_signal_flags(parser)
    add_reading_flags(parser)
    add_method_flags(parser)


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a trained model")
    group.add_argument(
        "--model",
        metavar="FILE",
        type=Path,
        help="convert this model, with DATA to calibrate it: .skops, .onnx, XGBoost's .json or "
        ".ubj, or LightGBM's .txt. One that doesn't fit the budget is distilled",
    )
    group.add_argument(
        "--tolerance",
        metavar="FRACTION",
        type=float,
        help="share of the rows on which the circuit may differ from the model (default: 0)",
    )
    group.add_argument(
        "--categories",
        metavar="COLUMN=A,B,...",
        action="append",
        default=[],
        help="a column's categories in the order of their codes, for a model file that lacks them, "
        "such as XGBoost's before 3.1; repeat it for each such column",
    )
    group.add_argument(
        "--allow-pickle",
        action="store_true",
        help="load a .pkl, .joblib or .pt model, or a skops file with unknown types. Unpickling "
        "runs whatever code the file holds, so give this only for a file that you trust",
    )


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.cli.summary_text import summary_text
    from hdlgen.flow.inputs import ModelFile, read_inputs
    from hdlgen.flow.pipeline import UnbuiltError, build
    from hdlgen.synth.verilog import check_module_name

    options = shared_options(args).with_settings(given_settings(args))
    options = replace(
        options,
        max_luts=_max_luts(args),
        fills_board=args.board is not None,
        cross_validate=args.cross_validate,
        targets=tuple(args.target or DEFAULT_TARGETS),
        name=check_module_name(args.name),
        cycles=args.cycles,
    )
    check_folder(args.output)
    check_folder(args.output, files_of(options.targets, options.request))
    _check_flags(args)
    settings = (args.tolerance or 0.0, args.allow_pickle, tuple(args.categories))
    model = ModelFile(args.model, *settings) if args.model else None
    inputs = read_inputs(
        *(args.data, table_options(args)),
        test=args.test,
        holdout=args.holdout,
        seed=args.seed,
        model=model,
        ranges=options.ranges,
    )
    try:
        built = build(inputs, options)
    except UnbuiltError as error:
        kept = error.save(args.output)
        raise InputError(f"{error}. The trained model is kept in {kept}") from None
    files = built.save(args.output)
    if args.board:
        _warn_of_wide_rows(args.board, built)
    if args.save_holdout:
        held = inputs.holdout.features.index if inputs.holdout else ()
        rows = "".join(f"{row}\n" for row in held)
        write_file(args.save_holdout, f"row\n{rows}".encode())
        files.append(args.save_holdout)
    text = f"{summary_text(built.summary)}\nWrote {', '.join(map(str, files))}"
    return Outcome(text, built.summary | {"files": files})


def _max_luts(args: argparse.Namespace) -> int | None:
    if args.board is None:
        return args.max_luts
    from hdlgen.boards.platforms import find_board

    board = find_board(args.board)
    if args.max_luts is not None or args.max_gates is not None:
        raise InputError("--board sets the budget; leave it out, or --max-luts and --max-gates")
    if not board.cells:
        raise InputError(f"hdlgen doesn't know the size of {args.board}; give --max-luts")
    if args.lut_inputs not in (None, 4):
        raise InputError(f"the {board.name} has LUTs of 4 inputs; leave --lut-inputs out")
    if set(args.target or ()) == {"folded"}:
        raise InputError(
            "--board is a budget for the unrolled circuit, which a folded build never makes; "
            "leave it out, since `hdlgen fpga --board` fits a folded circuit to the board"
        )
    return board.free_luts


def _warn_of_wide_rows(name: str, built: "Built") -> None:
    """The link holds each input bit that the circuit reads in a logic cell of its own."""
    aig, summary = built.netlist.aig, built.summary
    bits = sum(position < len(aig.port_inputs) for position in aig.read_inputs)
    if (excess := summary["luts"] + bits - summary["max_luts"] - BUFFER_CELLS) > 0:
        log.warning(
            f"the circuit reads {bits:,} input bits, and --board allows for {BUFFER_CELLS:,}, so "
            f"it takes {excess:,} logic cells more than is safe on the {name}. If `hdlgen fpga` "
            "can't place it, build with a lower --max-luts"
        )


def _check_flags(args: argparse.Namespace) -> None:
    given = {
        "--allow-pickle": args.allow_pickle,
        "--tolerance": args.tolerance is not None,
        "--categories": args.categories,
    }
    if args.model is None and (flag := next(filter(given.get, given), None)):
        raise InputError(f"{flag} is for converting a model; give --model FILE, or leave it out")
    if args.save_holdout and args.test:
        raise InputError("with --test no row of DATA is held out; leave --save-holdout out")
    check_output(args.save_holdout, args.output, args.data, args.model, flag="--save-holdout")
    if args.save_holdout and args.save_holdout.is_dir():
        raise InputError(f"--save-holdout {args.save_holdout} is a folder; name a file")

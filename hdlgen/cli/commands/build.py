"""Learn a circuit from a table, or convert a trained model, then check and measure it."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdlgen.artifacts.saving import (
    MODEL,
    TARGETS,
    add_files,
    check_folder,
    replace_files,
    write_file,
)
from hdlgen.cli.build_flags import (
    add_goal_flags,
    add_setting_flags,
    add_target_flags,
    build_options,
)
from hdlgen.cli.model_flags import add_model_flags, build_from_model, require_model_for_its_flags
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_learning_flags, add_reading_flags, table_options
from hdlgen.cli.table_output import check_output
from hdlgen.errors import InputError

if TYPE_CHECKING:
    from hdlgen.data.dataset import Dataset

HOLDOUT = 0.2
UNBUILT = "unbuilt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="?",
        help="a table, PLA or .npz file (default: scikit-learn's breast-cancer table)",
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
    add_goal_flags(parser)
    add_model_flags(parser)
    add_target_flags(parser)
    add_learning_flags(parser)
    add_reading_flags(parser)
    add_setting_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.cli.summary_text import summary_text
    from hdlgen.flow.pipeline import UnbuiltError, build
    from hdlgen.synth.verilog import check_module_name

    options = build_options(args)
    check_module_name(args.name)
    check_folder(args.output)
    _check_holdout_file(args)
    require_model_for_its_flags(args)
    share = HOLDOUT if args.holdout is None else args.holdout
    try:
        if args.model:
            built = build_from_model(args, options, table_options(args), share)
        else:
            built = build(*read_split(args, share), options, table_options(args))
    except UnbuiltError as error:
        kept = _keep_unbuilt(args.output, error.files)
        raise InputError(f"{error}. The trained model is kept in {kept}") from None
    files = built.save(args.output, args.target or TARGETS, args.name)
    if args.save_holdout:
        rows = "".join(f"{row}\n" for row in built.holdout_rows)
        write_file(args.save_holdout, f"row\n{rows}".encode())
        files.append(args.save_holdout)
    text = f"{summary_text(built.summary)}\nWrote {', '.join(map(str, files))}"
    return Outcome(text, built.summary | {"files": files})


def _check_holdout_file(args: argparse.Namespace) -> None:
    if args.save_holdout and args.test:
        raise InputError("with --test no row of DATA is held out; leave --save-holdout out")
    check_output(args.save_holdout, args.output, args.data, args.model, flag="--save-holdout")
    if args.save_holdout and args.save_holdout.is_dir():
        raise InputError(f"--save-holdout {args.save_holdout} is a folder; name a file")


def _keep_unbuilt(folder: Path, files: dict[str, bytes]) -> Path:
    """The build has failed, so an earlier one in the folder stays whole."""
    if not (folder / MODEL).exists():
        replace_files(folder, files)
        return folder
    add_files(folder, {f"{UNBUILT}/{name}": data for name, data in files.items()})
    return folder / UNBUILT


def read_split(args: argparse.Namespace, share: float) -> tuple["Dataset", "Dataset | None"]:
    from hdlgen.data.reading import read_dataset, read_test
    from hdlgen.flow.pipeline import split_off

    data, own_test = read_dataset(args.data, table_options(args))
    if args.test:
        return data, read_test(args.test, data, table_options(args))
    if own_test is not None and args.holdout is None:
        return data, own_test
    return split_off(data, share, args.seed)

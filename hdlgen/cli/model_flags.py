"""The flags with which `build` converts a trained model."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdlgen.errors import InputError
from hdlgen.flow.options import BuildOptions

if TYPE_CHECKING:
    from hdlgen.data.options import TableOptions
    from hdlgen.flow.pipeline import Built

UNLABELLED = (
    "No --label was given, so the model's own predictions stand for the labels, "
    "and the scores below measure agreement with it."
)


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a trained model")
    group.add_argument(
        "--model",
        metavar="FILE",
        type=Path,
        help="convert this model, with DATA to calibrate it: .skops, .onnx, XGBoost's .json or "
        ".ubj, or LightGBM's .txt. One that doesn't fit --max-gates is distilled",
    )
    group.add_argument(
        "--tolerance",
        metavar="FRACTION",
        type=float,
        help="share of the rows on which the circuit may differ from the model (default: 0)",
    )
    group.add_argument(
        "--allow-pickle",
        action="store_true",
        help="load a .pkl, .joblib or .pt model, or a skops file with unknown types. Unpickling "
        "runs whatever code the file holds, so give this only for a file that you trust",
    )


def require_model_for_its_flags(args: argparse.Namespace) -> None:
    if args.model is None and (args.tolerance is not None or args.allow_pickle):
        flag = "--allow-pickle" if args.allow_pickle else "--tolerance"
        raise InputError(f"{flag} is for converting a model; give --model FILE, or leave it out")


def build_from_model(
    args: argparse.Namespace, options: BuildOptions, reading: "TableOptions", holdout: float
) -> "Built":
    from dataclasses import replace

    from hdlgen.flow.convert import import_model
    from hdlgen.flow.model_rows import read_calibration, read_model_test
    from hdlgen.flow.pipeline import (
        finish,
        guarantees_for,
        learning_options,
        refuse_monotone,
        split_off,
        with_monotone_cost,
    )
    from hdlgen.importers.files import load_model

    if args.data is None:
        raise InputError("--model needs rows to calibrate on: hdlgen build DATA --model FILE")
    if options.method != "rules":  # only a circuit that is learned anew can be made monotone
        refuse_monotone(options)
    model = load_model(args.model, allow_pickle=args.allow_pickle)
    imported, data = read_calibration(model, args.data, reading, args.tolerance or 0.0)
    training, held = split_off(data, 0 if args.test else holdout, args.seed)
    if args.test:
        held = read_model_test(imported, args.test, data, reading)

    def built_with(options: BuildOptions) -> "Built":
        guarantees = guarantees_for(options, training)
        learned = import_model(imported, training, learning_options(options, guarantees))
        if reading.label is None:
            learned = replace(learned, notes=(*learned.notes, UNLABELLED))
        return finish(learned, training, held, options, reading, guarantees=guarantees)

    return with_monotone_cost(built_with(options), built_with, options, held or training)

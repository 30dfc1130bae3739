"""The flags that say what to build, for the commands that share them."""

import argparse
from contextlib import suppress
from functools import partial
from typing import TypeVar

from hdlgen.artifacts.saving import FOLDED_CYCLES, LUT_INPUTS, PROOF_SECONDS
from hdlgen.artifacts.targets import DEFAULT_TARGETS, TARGETS
from hdlgen.cli.board_flags import count
from hdlgen.cli.setting_flags import add_setting_flags
from hdlgen.errors import InputError
from hdlgen.flow.methods import METHODS
from hdlgen.flow.options import METRICS, BuildOptions

Value = TypeVar("Value")


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("circuit files")
    kinds = "; ".join(f"{name}: {target.about}" for name, target in TARGETS.items())
    group.add_argument(
        "--target",
        action="append",
        choices=TARGETS,
        metavar="TARGET",
        help=f"may be repeated (default: {' and '.join(DEFAULT_TARGETS)}). {kinds}",
    )
    group.add_argument(
        "--name", default="classifier", metavar="MODULE", help="the Verilog module's name"
    )
    group.add_argument(
        "--cycles",
        type=count,
        metavar="N",
        help="most cycles that --target folded may take for a row; fewer take more logic "
        f"(default: {FOLDED_CYCLES:,})",
    )
    group.add_argument(
        "--proof-seconds",
        type=float,
        default=PROOF_SECONDS,
        metavar="S",
        help="time limit for proving the optimised AIG equal to its input (default: %(default)g)",
    )


def add_lut_inputs_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--lut-inputs",
        type=int,
        choices=LUT_INPUTS,
        help=f"the device's size of LUT, for circuit.blif (default: {LUT_INPUTS[0]}, or for "
        "export that of the build)",
    )


def add_goal_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to learn")
    group.add_argument("--method", choices=METHODS, help="default: auto")
    group.add_argument("--max-gates", type=int, metavar="N", help="most ANDs in circuit.aig")
    group.add_argument("--max-luts", type=int, metavar="N", help="most LUTs in circuit.blif")
    add_lut_inputs_flag(group)
    group.add_argument(
        "--shifted-copies",
        type=int,
        metavar="N",
        help="also train on N shifted and slightly turned copies of each image "
        "(default: none, but many for a LUT network)",
    )
    group.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    group.add_argument(
        "--metric",
        type=lambda text: text.replace("-", "_"),
        choices=METRICS,
        default=METRICS[0],
        help="what to maximise (default: %(default)s)",
    )
    group.add_argument(
        "--min-recall",
        type=partial(_named_number, "CLASS=FRACTION, as in ill=0.95"),
        action="append",
        default=[],
        metavar="CLASS=FRACTION",
        help="find at least this share of a class, as judged on validation rows",
    )
    group.add_argument(
        "--confidence",
        type=float,
        metavar="P",
        help="meet each --min-recall on new rows with this probability, such as 0.9",
    )
    group.add_argument(
        "--cost",
        type=partial(_named_number, "COLUMN=PRICE, as in lactate=12.5"),
        action="append",
        default=[],
        metavar="COLUMN=PRICE",
        help="what measuring a column costs; may be repeated. The other columns are free",
    )
    group.add_argument(
        "--max-cost", type=float, metavar="PRICE", help="most that the columns read may cost"
    )
    group.add_argument(
        "--range",
        type=_range,
        action="append",
        default=[],
        metavar="COLUMN=LOW:HIGH[:STEP]",
        help="the values that a column, or a pattern such as 'adc*', can take. Whole numbers with "
        "no step are a converter's codes, and reach the port unchanged",
    )
    group.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar='"EXPR => CLASS"',
        help="a rule that the circuit must obey, proved on the final AIG",
    )
    group.add_argument(
        "--monotone",
        action="append",
        default=[],
        metavar="COLUMN:up|down[:CLASS]",
        help="a direction that the decision must follow, proved on the final AIG",
    )


def add_method_flags(parser: argparse.ArgumentParser) -> None:
    methods = {name: method.settings for name, method in METHODS.items()}
    add_setting_flags(parser, "each method's own settings", methods)


def shared_options(args: argparse.Namespace) -> BuildOptions:
    """The options that the flags give, with the method's own settings at their defaults."""
    return BuildOptions(
        method=method_of(args, args.method or "auto"),
        seed=args.seed,
        max_gates=args.max_gates,
        max_luts=args.max_luts,
        lut_inputs=args.lut_inputs,
        shifted_copies=args.shifted_copies,
        metric=args.metric,
        min_recall=_by_name("--min-recall", args.min_recall),
        confidence=args.confidence,
        cost=_by_name("--cost", args.cost),
        max_cost=args.max_cost,
        rules=tuple(args.rule),
        monotone=tuple(args.monotone),
        ranges=_by_name("--range", args.range),
        text=tuple(args.text or ()),
        proof_seconds=args.proof_seconds,
    )


def method_of(args: argparse.Namespace, asked: str) -> str:
    """For a signal, `auto` has one method to choose."""
    is_signal = getattr(args, "signal", False) or getattr(args, "window", None) is not None
    return "signal" if is_signal and asked == "auto" else asked


def _by_name(flag: str, pairs: list[tuple[str, Value]]) -> dict[str, Value]:
    found: dict[str, Value] = {}
    for name, value in pairs:
        if found.setdefault(name, value) is not value and found[name] != value:
            raise InputError(f"{flag} gives {name!r} both {found[name]} and {value}; give one")
    return found


def _named_number(form: str, text: str) -> tuple[str, float]:
    try:
        name, number = text.rsplit("=", 1)
        return name, float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not {form}") from None


def _range(text: str) -> tuple[str, tuple[float, ...]]:
    name, _, ends = text.rpartition("=")
    with suppress(ValueError):
        if name and len(numbers := tuple(map(float, ends.split(":")))) in (2, 3):
            return name, tuple(int(end) if end.is_integer() else end for end in numbers)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not COLUMN=LOW:HIGH[:STEP], as in adc0=0:4095 or temp=35:42:0.1"
    )

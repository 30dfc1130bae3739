"""Build a grid of methods, settings, budgets and seeds, and plot accuracy against gates.

--method, the budget, --seed and the methods' own options each take several values, as in
`--method arithmetic forest --quant 7,3 10,6 --bitwise no yes`. Run it again to resume.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.artifacts.saving import PROOF_SECONDS
from hdlgen.cli.build_flags import add_goal_flags, add_method_flags, method_of, shared_options
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.setting_flags import given_settings
from hdlgen.cli.table_flags import (
    add_learning_flags,
    add_reading_flags,
    add_signal_flags,
    table_options,
)
from hdlgen.data.options import HOLDOUT
from hdlgen.errors import InputError
from hdlgen.flow.options import BuildOptions

if TYPE_CHECKING:
    from hdlgen.sweep.results import Results

# What a sweep with no --method and no budget tries.
BUDGETS = [100, 300, 1000, 3000]


class _Values(argparse.Action):
    """Makes an axis of the grid from an option that `build` takes once."""

    def __init__(self, option_strings: list[str], dest: str, **options: Any) -> None:
        super().__init__(option_strings, dest, **{"nargs": "+", **options})

    def __call__(self, parser: Any, args: Any, values: Any, option: str | None = None) -> None:
        args.axes = args.axes | {self.dest: [*args.axes.get(self.dest, []), *values]}


class _Switch(_Values):
    """A switch is on if it stands alone, and otherwise takes `no`, `yes` or both."""

    def __init__(self, option_strings: list[str], dest: str, **options: Any) -> None:
        super().__init__(option_strings, dest, nargs="*", choices=["no", "yes"], **options)

    def __call__(self, parser: Any, args: Any, values: Any, option: str | None = None) -> None:
        on = not self.option_strings[0].startswith("--no-")
        super().__call__(parser, args, [(word == "yes") == on for word in values or ["yes"]])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a table, PLA or .npz file")
    add("-o", "--output", metavar="DIR", type=Path, default=Path("sweep"), help="default: sweep")
    scoring = parser.add_mutually_exclusive_group()
    scoring.add_argument("--test", metavar="FILE", type=Path, help="score on this table")
    scoring.add_argument(
        "--holdout",
        metavar="FRACTION",
        type=float,
        help=f"test rows' share (default: {HOLDOUT})",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", metavar="N", type=int, help="processes (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add(
        "--proof-seconds",
        type=float,
        default=PROOF_SECONDS,
        metavar="S",
        help="time limit for each point's proof of its optimisation (default: %(default)g)",
    )
    add_learning_flags(parser)
    add_signal_flags(parser)
    add_reading_flags(parser)
    actions = {None: _Values, "store_true": _Switch, "store_false": _Switch}
    usual = {name: parser._registry_get("action", name) for name in actions}
    for name, action in actions.items():
        parser.register("action", name, action)
    add_goal_flags(parser)
    add_method_flags(parser)
    for name, action in usual.items():
        parser.register("action", name, action)
    parser.set_defaults(axes={})


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.flow.inputs import read_inputs
    from hdlgen.sweep.grid import grid
    from hdlgen.sweep.results import PLOT, TABLE
    from hdlgen.sweep.runner import make_study, sweep

    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs is {args.jobs}, but must be at least 1")
    (shared, axes), reading = _shared_and_axes(args), table_options(args)
    # A signal's ranges are applied as it is read.
    ranges, shared = shared.ranges, replace(shared, ranges={}) if reading.is_signal else shared
    points = grid(shared, axes, given_settings(args))
    # The seeds are an axis of the grid, so the test rows are those of a build with seed 0.
    inputs = read_inputs(args.data, reading, test=args.test, holdout=args.holdout, ranges=ranges)
    results = sweep(
        make_study(inputs), points, args.output, jobs=args.jobs, scheduler=args.scheduler
    )
    data = {
        "csv": args.output / TABLE,
        "plot": args.output / PLOT,
        "built": len(results.built),
        "reused": results.reused,
        "failed": len(results.failures),
        "front": [row["point"] for row in results.front],
        "points": results.rows,
    }
    codes = [failure.exit_code for failure in results.failures.values()]
    # A point that can't be built is a finding. One that fails its checks is a fault.
    exit_code = min(codes) if codes and (not results.built or 1 in codes) else 0
    return Outcome(_text(results, args.output), data, exit_code)


def _shared_and_axes(args: argparse.Namespace) -> tuple[BuildOptions, dict[str, list[Any]]]:
    axes: dict[str, list[Any]] = dict(args.axes)
    args.metric, *others = axes.pop("metric", [args.metric])
    if others:
        raise InputError("--metric takes one value, since it also chooses the Pareto front")
    if "method" not in axes:
        usual = {} if "max_luts" in axes else {"max_gates": BUDGETS}
        axes = {"method": ["auto"], **usual, **axes}
    axes["method"] = [method_of(args, method) for method in axes["method"]]
    return shared_options(args), {"seed": [args.seed], **axes}


def _text(results: "Results", folder: Path) -> str:
    from hdlgen.report.performance import aligned
    from hdlgen.sweep.results import ERROR, PLOT, POINTS, TABLE, UNITS

    metric, style = results.metric, ".4g" if results.metric == ERROR else ".1%"
    levels = "lut_levels" if results.size == "luts" else "levels"
    front = [
        [row["point"], f"{row[results.size]:,}", str(row[levels])]
        + [f"{row[f'{rows}_{metric}']:{style}}" for rows in ("validation", "test")]
        for row in results.front
    ]
    lines = [
        f"{len(results.built)} of {len(results.rows)} points are built "
        f"({results.reused} from before), and {len(results.failures)} failed.",
        f"The Pareto front, by {metric.replace('_', ' ')} on validation rows:\n",
        *aligned([["point", UNITS[results.size], "levels", "validation", "test"], *front]),
        f"\nWrote {folder / TABLE} and {folder / PLOT}. "
        f"Each point is a build folder in {folder / POINTS}.",
    ]
    return "\n".join(lines if front else lines[:1])

"""The points of a sweep: every combination of the values that each method has a use for."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from hdlgen.artifacts.saving import LUT_INPUTS
from hdlgen.errors import InputError, flag_of, option_value
from hdlgen.flow.methods import METHODS, require_taken
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.paper.settings import ArithmeticSettings
from hdlgen.learn.settings import MethodSettings, settings_of

MOST_POINTS = 10_000
_BUDGETS = ("max_gates", "max_luts")
_SHARED_AXES = (*_BUDGETS, "lut_inputs", "shifted_copies", "seed")


class Training(NamedTuple):
    """All that a point's float network depends on, besides the rows."""

    settings: ArithmeticSettings
    seed: int
    metric: str


@dataclass(frozen=True)
class Point:
    """One build. `choices` has its value on each axis of the grid that applies to it.

    `refusal` says why its settings can't be used together. It then fails alone.
    """

    choices: Mapping[str, Any]
    options: BuildOptions
    refusal: str = ""

    @property
    def name(self) -> str:
        """The name of its folder, such as `forest_quant-7-3_seed-0`."""
        parts = [f"{axis}-{option_value(value).lower()}" for axis, value in self.choices.items()]
        return re.sub(r"[^\w.]+", "-", "_".join(parts)).removeprefix("method-")

    @property
    def training(self) -> Training | None:
        options = self.options
        if self.refusal or not isinstance(options.settings, ArithmeticSettings):
            return None
        return Training(options.settings.training, options.seed, options.metric)


def grid(
    shared: BuildOptions, axes: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any] | None = None
) -> list[Point]:
    """`axes` has values for `method`, `seed` and perhaps a budget and methods' settings.

    `fixed` has the settings that take one value, and so are no part of a point's name.
    """
    axes = {axis: list(dict.fromkeys(values)) for axis, values in axes.items()}
    methods, fixed = axes.pop("method"), dict(fixed or {})
    fixed |= {name: getattr(shared, name) for name in ("ranges", "text") if getattr(shared, name)}
    for name in sorted({*axes, *fixed} - {*_SHARED_AXES}):
        if not any(METHODS[method].takes(name) for method in methods):
            require_taken(methods[0], name)
    shared = replace(shared, ranges={}, text=())
    points = {p.name: p for method in methods for p in _points(shared, method, axes, fixed)}
    for budget in _BUDGETS:
        if budget in axes and all(budget not in point.choices for point in points.values()):
            raise InputError(
                f"{flag_of(budget)} can't change what {' or '.join(methods)} makes; "
                "vary --quant or --hidden, or add --method auto"
            )
    return list(points.values())


def _points(
    shared: BuildOptions, method: str, axes: Mapping[str, list[Any]], fixed: Mapping[str, Any]
) -> Iterator[Point]:
    # In a fixed order, so that a point keeps its name however the command is typed.
    order = [*settings_of(METHODS[method].settings), *_SHARED_AXES]
    own = {axis: axes[axis] for axis in order if axis in axes}
    if (count := math.prod(map(len, own.values()))) > MOST_POINTS:
        raise InputError(f"{method} has {count:,} points, above {MOST_POINTS:,}; give fewer values")
    taken = {name: value for name, value in fixed.items() if METHODS[method].takes(name)}
    for values in product(*own.values()):
        choices = {"method": method, **dict(zip(own, values, strict=True))}
        if METHODS[method].takes("network") and not choices.get("refine"):
            # Such a route has one circuit for each network.
            choices = {axis: value for axis, value in choices.items() if axis not in _BUDGETS}
        goals = {axis: choices[axis] for axis in ("method", *_SHARED_AXES) if axis in choices}
        if "max_luts" in axes and "max_luts" not in choices:  # to be compared with the others
            goals.setdefault("lut_inputs", LUT_INPUTS[0])
        options = replace(shared, **goals, settings=MethodSettings())
        settings = {axis: value for axis, value in choices.items() if axis not in goals}
        try:
            yield Point(choices, options.with_settings(taken | settings))
        except InputError as error:
            yield Point(choices, options, str(error))

"""The points of a sweep: every combination of the values that each method has a use for."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from itertools import product
from typing import Any

from hdlgen.errors import InputError
from hdlgen.flow.methods import require_settings, takes
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.paper import ROUTES, train_network

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    """One build. `choices` has its value on each axis of the grid that applies to it."""

    choices: Mapping[str, Any]
    options: BuildOptions

    @property
    def name(self) -> str:
        """The name of its folder, such as `forest_quant-7-3_seed-0`."""
        parts = [f"{axis}-{spelled(value)}" for axis, value in self.choices.items()]
        return re.sub(r"[^\w.]+", "-", "_".join(parts)).removeprefix("method-")

    @property
    def training(self) -> dict[str, Any] | None:
        """The keywords of `train_network`, if the method starts from a trained network."""
        options = self.options
        if options.method not in ROUTES:
            return None
        given = {"seed": options.seed, "metric": options.metric, **options.settings}
        parameters = list(signature(train_network).parameters.values())[1:]
        return {p.name: given.get(p.name, p.default) for p in parameters}


def spelled(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def grid(shared: BuildOptions, axes: Mapping[str, Sequence[Any]]) -> list[Point]:
    """`axes` has values for `method`, `seed` and perhaps `max_gates` and methods' settings."""
    axes = {axis: list(dict.fromkeys(values)) for axis, values in axes.items()}
    methods = axes.pop("method")
    for setting in {*axes, *shared.settings} - {"seed", "max_gates"}:
        if not any(takes(method, setting) for method in methods):
            require_settings(methods[0], {setting: None})
    points = {point.name: point for method in methods for point in _points(shared, method, axes)}
    if "max_gates" in axes and all(point.options.max_gates is None for point in points.values()):
        raise InputError(
            f"--max-gates can't change what {' or '.join(methods)} makes; "
            "vary --quant or --hidden, or add --method auto"
        )
    return list(points.values())


def _points(shared: BuildOptions, method: str, axes: Mapping[str, list[Any]]) -> Iterator[Point]:
    own = {
        axis: axes[axis] for axis in axes if axis in ("max_gates", "seed") or takes(method, axis)
    }
    if (count := math.prod(map(len, own.values()))) > MOST_POINTS:
        raise InputError(f"{method} has {count:,} points, above {MOST_POINTS:,}; give fewer values")
    fixed = {name: value for name, value in shared.settings.items() if takes(method, name)}
    for values in product(*own.values()):
        choices = {"method": method, **dict(zip(own, values, strict=True))}
        if method in ROUTES and not choices.get("refine"):
            choices.pop("max_gates", None)  # such a route has one circuit for each network
        goals = {axis: choices[axis] for axis in ("method", "seed", "max_gates") if axis in choices}
        settings = {axis: value for axis, value in choices.items() if axis not in goals}
        yield Point(choices, replace(shared, **goals, settings=fixed | settings))

"""Call a method by its name, with the settings that it takes."""

from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import signature
from typing import Any

from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError
from hdlgen.flow.options import METHODS, BuildOptions
from hdlgen.learn.api import Learned

_FLAGS = {"ranges": "--range", "teacher": "--model"}


def learner(method: str) -> Callable[..., Learned]:
    return getattr(import_module(METHODS[method]), f"learn_{method}")


def takes(method: str, setting: str) -> bool:
    return setting in signature(learner(method)).parameters


def require_settings(method: str, settings: Mapping[str, Any]) -> None:
    """A setting that a method would ignore is refused, with the methods that do take it."""
    for setting in settings:
        if not takes(method, setting):
            flag = _FLAGS.get(setting, "--" + setting.replace("_", "-"))
            others = " or ".join(other for other in METHODS if takes(other, setting))
            remedy = f"use --method {others}" if others else "no method does"
            raise InputError(f"--method {method} does not take {flag}; {remedy}")


def learn(data: Dataset, options: BuildOptions, **wishes: Any) -> Learned:
    """Train. The user's settings must be taken; `wishes` go to a method that has a use for them."""
    require_settings(options.method, options.settings)
    wishes |= {"metric": options.metric, "max_gates": options.max_gates}
    wishes |= {"min_recall": options.min_recall}
    taken = {name: value for name, value in wishes.items() if takes(options.method, name)}
    return learner(options.method)(data, seed=options.seed, **taken | dict(options.settings))

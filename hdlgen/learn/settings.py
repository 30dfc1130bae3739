"""How a method declares its settings. The command line reads these, so nothing here is heavy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from hdlgen.errors import InputError, option, unknown_name

LARGEST_COUNT = 10**15


class Declaration(NamedTuple):
    """A setting's help text and limits. A switch that is `negatable` has both --x and --no-x."""

    help: str
    metavar: str = "N"
    least: int = 1
    most: int = LARGEST_COUNT
    negatable: bool = False


class Setting(NamedTuple):
    """`kind` is bool, int, float, str, `tuple[int, ...]` or a Literal. If `optional`, or None."""

    kind: Any
    optional: bool
    default: Any
    declared: Declaration

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def checked(self, name: str, value: Any) -> Any:
        """The value in Python's own types, since a grid search hands out NumPy's."""
        least, most = self.declared.least, self.declared.most
        if value is None and self.optional:
            return None
        if self.kind is bool:
            return bool(value)
        if self.choices:
            if value not in self.choices:
                raise unknown_name(option(name), value, self.choices)
            return self.choices[self.choices.index(value)]
        if self.kind is str:
            return value  # such as a class, which Python may give as a number
        if self.kind is float:
            if not (isinstance(value, Real) and least <= float(value) < math.inf):
                raise InputError(f"{option(name)} must be a number from {least} up, not {value!r}")
            return value if isinstance(value, int) else float(value)
        if self.kind is int:
            require_count(option(name), value, most, least)
            return int(value)
        for item in several(value):
            require_count(f"each number in {option(name)}", item, most, least)
        return tuple(map(int, several(value)))


def setting(default: Any, help: str, metavar: str = "N", **more: Any) -> Any:
    """A field of `MethodSettings`. The arguments after the default are a `Declaration`'s."""
    return field(default=default, metadata={"declared": Declaration(help, metavar, **more)})


@dataclass(frozen=True, kw_only=True)
class MethodSettings:
    """Each field is a flag of `build` and `sweep`, and a key of an estimator's `options`.

    Values are checked against the field's type and limits when the object is made, so that a
    mistake costs no training.
    """

    def __post_init__(self) -> None:
        for name, declared in settings_of(type(self)).items():
            object.__setattr__(self, name, declared.checked(name, getattr(self, name)))

    def changed(self) -> list[str]:
        """The names of the settings that are not at their defaults."""
        return [item.name for item in fields(self) if getattr(self, item.name) != item.default]


def settings_of(settings: type[MethodSettings]) -> dict[str, Setting]:
    hints, found = get_type_hints(settings), {}
    for item in fields(settings):
        kind = hints[item.name]
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        declared = item.metadata["declared"]
        found[item.name] = Setting(kinds[0], NoneType in kinds, item.default, declared)
    return found


def several(given: Any) -> tuple[Any, ...]:
    """None, one item or many, as a tuple."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(given)
    return () if given is None else (given,)


def require_count(name: str, value: object, most: int = LARGEST_COUNT, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    if int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, not {value}")

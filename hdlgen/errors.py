"""One kind of error for each exit code. A message names the value, the rule and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class HdlgenError(Exception):
    """The base of every error that hdlgen raises on purpose."""

    exit_code = 1


class CheckError(HdlgenError):
    """A check failed: two things that must agree do not."""

    exit_code = 1


class InputError(HdlgenError, ValueError):
    """A file, option or argument can't be used as it is."""

    exit_code = 2


class ToolError(HdlgenError):
    """An outside tool or optional package is missing, or failed."""

    exit_code = 3


class UndecidedError(HdlgenError):
    """A solver ran out of time."""

    exit_code = 4


# The flags that are not their parameter's name with dashes.
_FLAGS = {"ranges": "--range", "rules": "--rule", "teacher": "--model"}
_names_flags = False


def flag_of(parameter: str) -> str:
    return _FLAGS.get(parameter, "--" + parameter.replace("_", "-"))


def option(parameter: str, value: object = None) -> str:
    """An option for a message: `max_gates=50`, or on the command line `--max-gates 50`."""
    if not _names_flags:
        return parameter if value is None else f"{parameter}={value!r}"
    if isinstance(value, bool):
        return flag_of(parameter if value else f"no_{parameter}")
    return flag_of(parameter) + ("" if value is None else f" {option_value(value)}")


def option_value(value: object) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this block, in every thread, `option` gives flags."""
    global _names_flags
    before, _names_flags = _names_flags, True
    try:
        yield
    finally:
        _names_flags = before


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = [str(item) for item in known]
    by_lower_case = {item.lower(): item for item in names}
    if close := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return InputError(f"there is no {kind} {name!r}; did you mean {by_lower_case[close[0]]!r}?")
    return InputError(f"there is no {kind} {name!r}; choose from {listed(names)}")


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote some names for a message, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest

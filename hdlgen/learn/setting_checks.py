"""Refuse unfit settings before any time goes into training."""

from collections.abc import Sequence
from numbers import Integral

from hdlgen.errors import InputError, unknown_name


def is_whole(value: object) -> bool:
    return isinstance(value, Integral)


def require_count(flag: str, value: int, most: int) -> None:
    if not (is_whole(value) and 1 <= value <= most):
        raise InputError(f"{flag} is {value!r}, but must be a whole number from 1 to {most:,}")


def require_choice(flag: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise unknown_name(flag, value, choices)

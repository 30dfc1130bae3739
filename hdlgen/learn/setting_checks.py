"""Refuse unfit settings before any time goes into training."""

from numbers import Integral

from hdlgen.errors import InputError

LARGEST_COUNT = 10**15


def require_count(name: str, value: object, most: int = LARGEST_COUNT, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    if int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, not {value}")

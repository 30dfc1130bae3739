"""The flags of the methods' settings, made from the dataclasses that declare them."""

import argparse
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from hdlgen.errors import flag_of, option_value
from hdlgen.learn.settings import MethodSettings, Setting, settings_of


def add_setting_flags(
    parser: argparse.ArgumentParser, title: str, methods: Mapping[str, type[MethodSettings]]
) -> None:
    """A flag for each setting's name. Methods that share a name share its flag."""
    group = parser.add_argument_group(title, argument_default=argparse.SUPPRESS)
    uses: dict[str, dict[str, Setting]] = defaultdict(dict)
    for method, settings in methods.items():
        for name, declared in settings_of(settings).items():
            uses[name][method] = declared
    for name, by_method in uses.items():
        flag, keywords = _flag(name, next(iter(by_method.values())))
        group.add_argument(flag, dest=name, help=_help(by_method), **keywords)
    parser.set_defaults(setting_names=list(uses))


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in args.setting_names if name in args}


def _flag(name: str, setting: Setting) -> tuple[str, dict[str, Any]]:
    if setting.declared.negatable:
        return flag_of(name), {"action": argparse.BooleanOptionalAction}
    if setting.kind is bool and setting.default:
        return flag_of(f"no_{name}"), {"action": "store_false"}
    if setting.kind is bool:
        return flag_of(name), {"action": "store_true"}
    if setting.choices:
        return flag_of(name), {"type": type(setting.choices[0]), "choices": setting.choices}
    parse = setting.kind if setting.kind in (int, float, str) else _whole_numbers
    if setting.optional and setting.default is not None:
        parse = _count_or_none
    return flag_of(name), {"type": parse, "metavar": setting.declared.metavar}


def _help(by_method: Mapping[str, Setting]) -> str:
    users: dict[str, list[str]] = defaultdict(list)
    for method, setting in by_method.items():
        is_shown = setting.default is not None and setting.kind is not bool
        default = f" (default {option_value(setting.default)})" * is_shown
        users[setting.declared.help + default] += [method] if method else []
    return ". ".join(f"{', '.join(names)}: {text}".lstrip(": ") for text, names in users.items())


def _whole_numbers(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.split(",")))
    except ValueError:
        message = f"{text!r} must be whole numbers with commas between them, such as 12,10"
        raise argparse.ArgumentTypeError(message) from None


def _count_or_none(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        message = f"{text!r} must be a whole number from 1, or `none` for no limit"
        raise argparse.ArgumentTypeError(message) from None

"""Parse the command line, run a command, and turn its outcome or error into output and a status."""

import argparse
import atexit
import gc
import io
import json
import logging
import os
import pkgutil
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import Any

from hdlgen.cli import commands
from hdlgen.errors import HdlgenError, InputError, naming_flags
from hdlgen.interrupts import has_written, interruptible
from hdlgen.progress import log

INTERRUPTED = 128 + signal.SIGINT


def modules_of(package: ModuleType) -> dict[str, ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    return {name: import_module(f"{package.__name__}.{name}") for name in names}


class _OneValue(argparse.Action):
    """A flag that takes one value. The last one counts, and the others are noted for a warning."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if args.given.setdefault(self.dest, value) != value:
            args.repeated[flag] = None
        setattr(args, self.dest, value)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hdlgen",
        description="Turn a table or a trained model into a tiny, proved logic circuit.",
        epilog="Start with: hdlgen build TABLE.csv --max-gates 500",
    )
    parser.add_argument("--version", action="version", version=f"hdlgen {version('hdlgen')}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in modules_of(commands).items():
        about = (module.__doc__ or "").strip()
        # An abbreviated flag would stop working as soon as a later release added a similar one.
        command = choices.add_parser(
            name, help=about.splitlines()[0], description=about, allow_abbrev=False
        )
        # No flag starts with a digit, so `--classes -1,1` gives a value, as it does in Python 3.14.
        command._negative_number_matcher = re.compile(r"-\.?\d")
        command.register("action", None, _OneValue)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run_command=module.run, given={}, repeated={})
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # At exit, Python would take up to a second to collect the libraries' objects.
        atexit.register(gc.freeze)
    # A console such as cp1252's lacks most characters that a column's name may hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = make_parser().parse_args(arguments)
    has_written.clear()
    try:
        # A polite kill unwinds like Ctrl-C, so that scratch folders are cleared away.
        with _messages_on_stderr(), interruptible(signal.SIGTERM), naming_flags():
            for flag in args.repeated:
                log.warning("%s takes one value, so only the last is used", flag)
            outcome = args.run_command(args)
        if args.json:
            print(json.dumps(outcome.data, indent=1, default=_plain), flush=True)
        elif outcome.text:
            print(outcome.text.rstrip("\n"), flush=True)
        return outcome.exit_code
    except HdlgenError as error:
        return _fail(str(error), error.exit_code, args.json)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(str(error), InputError.exit_code, args.json)
    except MemoryError:
        message = "out of memory; use fewer rows or columns, or a smaller model"
        return _fail(message, InputError.exit_code, args.json)
    except KeyboardInterrupt:
        state = "new files were written" if has_written.is_set() else "earlier output is unchanged"
        return _fail(f"interrupted; {state}", INTERRUPTED, args.json)


def _fail(message: str, exit_code: int, as_json: bool) -> int:
    print(f"hdlgen: error: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message, "exit_code": exit_code}))
    return exit_code


def _plain(value: object) -> object:
    """NumPy values and paths, for JSON."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class _Once(logging.Filter):
    """Lets each warning through once, though several steps or candidates may give it."""

    def __init__(self) -> None:
        super().__init__()
        self.given: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self.given
        if record.levelno >= logging.WARNING:
            self.given.add(record.getMessage())
        return is_new


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    handler, level = logging.StreamHandler(), log.level
    handler.setFormatter(_Formatter())
    handler.addFilter(_Once())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)

"""The options for reading a table. Nothing heavy is imported here, so `--help` stays quick."""

from dataclasses import dataclass

from hdlgen.errors import InputError, option

TASKS = ("classification", "regression")
CENSORED = ("limit", "half", "missing")
NO_HEADER = 0
HOLDOUT = 0.2
SHORTEST_WINDOW, LONGEST_WINDOW = 2, 65_536


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Whatever is left at its default is worked out from the file.

    `missing` holds further spellings of a missing cell, each `VALUE` or `COLUMN=VALUE`.
    `censored` says what a cell such as `<0.1` means. `header` is the line that holds the column
    names, counted from 1, or NO_HEADER. The fields from `signal` on are for signals.
    """

    label: str | None = None
    task: str | None = None
    classes: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    group: str | None = None
    missing: tuple[str, ...] = ()
    censored: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    signal: bool = False
    window: int | None = None
    events: str | None = None
    pretrigger: int | None = None
    ignore_class: tuple[str, ...] = ()
    time: str | None = None
    skip_missing: bool = False

    @property
    def is_signal(self) -> bool:
        return self.signal or self.window is not None

    def require_table(self) -> None:
        """Refuse the options that only a signal has."""
        for name in ("events", "pretrigger", "ignore_class", "time", "skip_missing"):
            if getattr(self, name) != getattr(TableOptions, name):
                raise InputError(
                    f"{option(name)} is for signals, which are built with --window N or --signal"
                )

    def require_signal(self) -> None:
        """Refuse the options that a signal can't be read with."""
        for name in ("categorical", "text"):
            if getattr(self, name):
                raise InputError(f"a signal's channels are numbers, so leave {option(name)} out")
        if self.task == "regression":
            raise InputError(f"a signal's windows get classes, so leave {option('task')} out")
        if self.window is not None and not SHORTEST_WINDOW <= self.window <= LONGEST_WINDOW:
            raise InputError(
                f"--window is {self.window}, but must be from {SHORTEST_WINDOW} to "
                f"{LONGEST_WINDOW:,} samples"
            )
        if self.pretrigger is not None and self.events is None:
            raise InputError(
                "--pretrigger counts the samples before an event; give --events COLUMN"
            )
        if self.window and not 0 <= (self.pretrigger or 0) < self.window:
            raise InputError(
                f"--pretrigger is {self.pretrigger}, but must be from 0 to {self.window - 1}, so "
                "that the mark lies in the window"
            )

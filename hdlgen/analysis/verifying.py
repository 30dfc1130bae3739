"""`hdlgen.verify`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hdlgen.analysis.opening import Opened
from hdlgen.analysis.signals import feature_rows
from hdlgen.analysis.tables import GivenRows
from hdlgen.artifacts.proofs import save_proofs
from hdlgen.constraints.properties import Check, Checks
from hdlgen.data.options import TableOptions
from hdlgen.errors import CheckError, InputError, UndecidedError, option
from hdlgen.formal.fields import Row
from hdlgen.formal.limits import SECONDS, require_seconds
from hdlgen.formal.verdict import Status, Verdict
from hdlgen.formal.wording import verdicts_text
from hdlgen.learn.settings import several

Texts = str | Sequence[str]

ANY_FEATURES = "These are values of the features; it may be that no signal has them all at once."


@dataclass(frozen=True)
class Verification:
    """A verdict for each property. It is true only if every one of them is proved."""

    properties: list[Verdict]

    @property
    def status(self) -> Status:
        """That of the worst verdict: "refuted" before "unknown" before "proved"."""
        return self._worst.status

    @property
    def counterexample(self) -> list[Row]:
        """Rows that refute the worst verdict's property, confirmed by simulation."""
        return self._worst.counterexample

    @property
    def exit_code(self) -> int:
        return _exit_code(self._worst)

    @property
    def _worst(self) -> Verdict:
        return min(self.properties, key=lambda one: (_exit_code(one) == 0, _exit_code(one)))

    def as_dict(self) -> dict[str, Any]:
        """What `hdlgen verify --json` prints."""
        return _data(self._worst) | {"properties": list(map(_data, self.properties))}

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __repr__(self) -> str:
        return verdicts_text(self.properties)


def verify(
    circuit: Any,
    rules: Texts = (),
    monotone: Texts = (),
    ignores: Texts = (),
    *,
    equals: Any = (),
    robust: Any = None,
    error: Texts | Mapping[str, float | str] = (),
    seconds: float = SECONDS,
) -> Verification:
    """Prove or refute properties of the circuit's AIG, each written as for `hdlgen verify`.

    `circuit`, and any that it `equals`, is a `Circuit`, a fitted estimator or a build folder. The
    rows `robust` must keep their decisions under `error`, as in {"urea": 0.5}. With no property,
    those of the build are proved again. A build folder keeps the verdicts for its report.
    """
    opened = Opened(circuit)
    make = Checks(opened.design, TableOptions())
    errors = [f"{k}={v}" for k, v in error.items()] if isinstance(error, Mapping) else error
    if errors and robust is None:
        raise InputError("error goes with the rows in robust; add those, or leave it out")
    others = equals if isinstance(equals, list | tuple) else [equals]
    checks = [
        *map(make.rule, several(rules)),
        *map(make.monotone, several(monotone)),
        *map(make.ignores, several(ignores)),
        *(make.same_as(Opened(other).design, _name(other)) for other in others),
    ]
    if isinstance(robust, str | PathLike):
        checks.append(make.robust(Path(robust), several(errors)))
    elif robust is not None:
        robust = feature_rows(opened.circuit, robust) if opened.circuit.front_end else robust
        rows: pd.DataFrame = GivenRows(opened.circuit, robust).features
        checks.append(make.robust_rows(rows, several(errors), "a table given in Python"))
    return run_checks(opened, checks, seconds)


def run_checks(opened: Opened, checks: Sequence[Check], seconds: float) -> Verification:
    """Check these properties or, if there are none, those that the circuit was built with."""
    require_seconds(seconds)
    make = Checks(opened.design, TableOptions())
    checks = checks or [
        (make.rule if built["kind"] == "rule" else make.monotone)(built["typed"])
        for built in opened.summary.get("guarantees", [])
    ]
    if not checks:
        names = map(option, ("rules", "monotone", "ignores", "equals"))
        raise InputError(f"name a property: {', '.join(names)} or {option('robust')}")
    verdicts = [check(seconds) for check in checks]
    if opened.circuit.front_end:
        verdicts = [
            replace(v, notes=[*v.notes, *[ANY_FEATURES] * bool(v.counterexample)]) for v in verdicts
        ]
    if opened.folder:
        save_proofs(opened.folder, verdicts)
    return Verification(verdicts)


def _name(other: Any) -> str:
    return str(other) if isinstance(other, str | PathLike) else "the other circuit"


def _exit_code(verdict: Verdict) -> int:
    codes = {"proved": 0, "refuted": CheckError.exit_code, "unknown": UndecidedError.exit_code}
    return InputError.exit_code if verdict.vacuous else codes[verdict.status]


def _data(verdict: Verdict) -> dict[str, Any]:
    data = asdict(verdict)
    return {"status": verdict.status, **data.pop("details"), **data}

"""The result of checking one property."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hdlgen.errors import option
from hdlgen.formal.fields import Row

Status = Literal["proved", "refuted", "unknown"]


def out_of_time() -> str:
    return f"The solver ran out of time; {option('seconds')} allows longer."


@dataclass(frozen=True)
class Record:
    """The part of a verdict that is saved. It has no rows, which could be personal data."""

    kind: str
    claim: str
    status: Status
    notes: list[str]
    # The rows that a check of robustness was about. Any other property is about all inputs.
    covered: str = ""


@dataclass(frozen=True)
class Verdict:
    """`claim` is the property in words, and `domain` says by column which inputs it is about.

    The `counterexample` rows have been simulated, and gave these `predictions`. A `vacuous` rule
    has a condition that can never hold, and is not counted as proved.
    """

    kind: str
    claim: str
    status: Status
    domain: dict[str, str] = field(default_factory=dict)
    counterexample: list[Row] = field(default_factory=list)
    predictions: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    vacuous: bool = False
    details: dict[str, Any] = field(default_factory=dict)

    def record(self) -> Record:
        notes = self.notes if self.kind in ("rule", "robust") else []
        return Record(self.kind, self.claim, self.status, notes, self.details.get("covered", ""))

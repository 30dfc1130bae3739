"""What a user can ask of a build. The command line reads this, so it imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from hdlgen.artifacts.saving import PROOF_SECONDS
from hdlgen.errors import InputError, unknown_name

# Each method's module, which has a function `learn_<method>`.
METHODS = {
    "auto": "hdlgen.search.auto",
    "rules": "hdlgen.search.auto",
    "compact": "hdlgen.learn.compact",
    "arithmetic": "hdlgen.learn.paper",
    "forest": "hdlgen.learn.paper",
    "logicnet": "hdlgen.learn.paper",
    "tsetlin": "hdlgen.learn.tsetlin",
}
PAPER_ROUTES = ("arithmetic", "forest", "logicnet")
METRICS = ("balanced_accuracy", "accuracy")


@dataclass(frozen=True)
class BuildOptions:
    """`settings` are the method's own keywords. `rules` and `monotone` are as the user typed."""

    method: str = "auto"
    seed: int = 0
    max_gates: int | None = None
    metric: str = METRICS[0]
    min_recall: Mapping[str, float] = field(default_factory=dict)
    rules: tuple[str, ...] = ()
    monotone: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    proof_seconds: float = PROOF_SECONDS

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        if self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        if self.max_gates is not None and not _is_count(self.max_gates):
            raise InputError(
                f"--max-gates is {self.max_gates!r}, but must be a whole number from 0"
            )
        if not _is_count(self.seed) or self.seed >= 2**31:
            raise InputError(
                f"--seed is {self.seed!r}, but must be a whole number from 0 to 2^31 - 1"
            )
        if not self.proof_seconds > 0:
            raise InputError(f"--proof-seconds is {self.proof_seconds:g}, but must be above 0")
        for name, recall in self.min_recall.items():
            if not 0 < recall <= 1:
                raise InputError(f"--min-recall {name}={recall:g} must be above 0 and at most 1")
        # A grid search hands out NumPy integers, which lack some of int's methods and can overflow.
        object.__setattr__(self, "seed", int(self.seed))
        if self.max_gates is not None:
            object.__setattr__(self, "max_gates", int(self.max_gates))


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 0

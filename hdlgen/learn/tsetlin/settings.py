"""A machine's settings, checked once."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Literal

import joblib
import psutil

from hdlgen.errors import InputError
from hdlgen.learn.setting_checks import LARGEST_COUNT, require_count

Kind = Literal["table", "text", "images", "patches"]

# In text nearly every negated word is true, and only fast forgetting keeps them out of clauses.
SPECIFICITY = {"table": 10, "text": 1, "images": 5, "patches": 5}
REGRESSION_SPECIFICITY = 2  # a value is a sum of broad effects


def require_memory(needed: int, what: str, remedy: str) -> None:
    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, "
            f"but only {free / 1e9:,.1f} GB are free; {remedy}"
        )


def thread_count(jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 is every core, and -2 all but one."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(f"the number of threads must be 1 or more, or -1 for all, not {jobs!r}")
    return int(joblib.effective_n_jobs(jobs))


@dataclass(frozen=True)
class Settings:
    """`clauses` are for each class. A `literal_budget` of None is no limit."""

    clauses: int
    threshold: int | None = None
    specificity: float | None = None
    literal_budget: int | None = None
    weighted: bool = False
    boost: bool = True

    def __post_init__(self) -> None:
        require_count("the number of clauses", self.clauses)
        if self.threshold is not None:
            require_count("the threshold", self.threshold)
        if self.literal_budget is not None:
            require_count("the literal budget", self.literal_budget)
        s = self.specificity
        if s is not None and not (isinstance(s, Real) and 1 <= s < math.inf):
            raise InputError(f"the specificity must be a number from 1 up, not {s!r}")

    def suited(self, kind: Kind, regression: bool) -> "Settings":
        """With T and s filled in. Weights let clauses cast more votes, so they widen the margin."""
        votes = min(int(self.clauses) * (10 if self.weighted else 1), LARGEST_COUNT)
        threshold = self.threshold or (votes if regression else max(1, votes // 4))
        specificity = min(SPECIFICITY[kind], REGRESSION_SPECIFICITY if regression else math.inf)
        return replace(self, threshold=threshold, specificity=self.specificity or specificity)

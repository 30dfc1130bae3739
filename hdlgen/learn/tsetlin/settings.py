"""The settings of `tsetlin` and of clustering, and the hyperparameters of one machine."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal

from hdlgen.errors import InputError, option
from hdlgen.learn.settings import LARGEST_COUNT, MethodSettings, setting

Kind = Literal["table", "text", "images", "patches"]

# In text nearly every negated word is true, and only fast forgetting keeps them out of clauses.
SPECIFICITY = {"table": 10, "text": 1, "images": 5, "patches": 5}
REGRESSION_SPECIFICITY = 2  # a value is a sum of broad effects
VOCABULARY = 2000
POOL = 5  # by default a coalesced machine has as many clauses as this many classes would

_LEVELS = (
    "threshold tests for each number (default 16), colour channel (8) or grey pixel "
    "(1, or 3 in images of up to 256 pixels)"
)
_VOCABULARY = "the most words of a --text column"


@dataclass(frozen=True, kw_only=True)
class TsetlinSettings(MethodSettings):
    epochs: int | None = setting(None, "passes over the rows (default: about 300,000 rows in all)")
    clauses: int | None = setting(
        None, "for each class, half of them against (default 40; 200 for text and whole images)"
    )
    literal_budget: int | None = setting(8, "a longer clause is pushed to shrink", "N|none")
    threshold: int | None = setting(None, "the voting margin (default: suits --clauses)", "T")
    specificity: float | None = setting(
        None, "higher gives longer, rarer clauses (default 10; images 5, regression 2, text 1)", "S"
    )
    weighted: bool = setting(True, "learn a weight for each clause (default: yes)", negatable=True)
    boost: bool = setting(
        True, "always reward a true clause's true literals (default: yes)", negatable=True
    )
    coalesced: bool = setting(
        False, "the classes share one pool of --clauses, each with a weight for every class"
    )
    weight_bits: int | None = setting(
        None, "refit a coalesced machine's weights, in this many bits", least=2, most=8
    )
    patch: tuple[int, ...] | None = setting(
        None, "slide each clause over the image (convolution)", "HEIGHT,WIDTH"
    )
    levels: int | None = setting(None, _LEVELS)
    vocabulary: int = setting(VOCABULARY, _VOCABULARY)
    threads: int | None = setting(None, "for training (default: every core)", least=-LARGEST_COUNT)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight_bits and not self.coalesced:
            raise InputError(f"{option('weight_bits')} needs {option('coalesced')}; add it")

    def machine(self, clauses: int) -> "Settings":
        """`clauses` is the default for this kind of input."""
        clauses *= POOL if self.coalesced else 1
        return Settings(
            *(self.clauses or clauses, self.threshold, self.specificity, self.literal_budget),
            weighted=self.weighted,
            boost=self.boost,
            coalesced=self.coalesced,
            weight_bits=self.weight_bits,
        )


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(MethodSettings):
    """By default, the machines of the MNIST run of Label-Critic's authors."""

    clusters: int | None = setting(None, "how many to make (default: as many as pay)")
    literal_budget: int | None = setting(16, "of a clause", "N|none")
    clauses: int = setting(8, "for each side of a split")
    threshold: int = setting(5, "the voting margin", "T")
    specificity: float = setting(100, "higher gives longer clauses", "S")
    seed: int = setting(0, "of the random choices", least=0)
    levels: int | None = setting(None, _LEVELS)
    vocabulary: int = setting(VOCABULARY, _VOCABULARY)


def require_memory(needed: int, what: str, remedy: str) -> None:
    import psutil

    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, "
            f"but only {free / 1e9:,.1f} GB are free; {remedy}"
        )


def thread_count(jobs: int | None, name: str = "n_jobs") -> int:
    """As in scikit-learn: None is one thread, -1 is every core, and -2 all but one."""
    import joblib

    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(f"{option(name)} must be 1 or more, or -1 for all cores, not {jobs!r}")
    return int(joblib.effective_n_jobs(jobs))


@dataclass(frozen=True)
class Settings:
    """`clauses` are for each class, unless `coalesced`. A `literal_budget` of None is no limit."""

    clauses: int
    threshold: int | None = None
    specificity: float | None = None
    literal_budget: int | None = None
    weighted: bool = False
    boost: bool = True
    coalesced: bool = False
    weight_bits: int | None = None

    def suited(self, kind: Kind, regression: bool) -> "Settings":
        """With T and s filled in. Weights let clauses cast more votes, so they widen the margin."""
        votes = min(
            int(self.clauses) * (10 if self.weighted or self.coalesced else 1), LARGEST_COUNT
        )
        threshold = self.threshold or (votes if regression else max(1, votes // 4))
        specificity = min(SPECIFICITY[kind], REGRESSION_SPECIFICITY if regression else math.inf)
        return replace(self, threshold=threshold, specificity=self.specificity or specificity)

"""The settings of `score`."""

from dataclasses import dataclass

from hdlgen.learn.settings import MethodSettings, setting

# The score is learned again in these, to calibrate it and to set its cut-off.
FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(MethodSettings):
    max_conditions: int = setting(7, "the most lines on the scorecard", "K", most=30)
    max_points: int = setting(5, "the most points for one line", most=10)
    positive: str | None = setting(
        None, "the class that points count toward (default: the rarer one)", "CLASS"
    )
    score_missing: bool = setting(False, "let a line give points for a missing cell")

"""The table of methods. The command line reads it, so a learner is imported only when it runs."""

from dataclasses import dataclass
from difflib import get_close_matches

from hdlgen.errors import InputError, option
from hdlgen.learn.compact.settings import CompactSettings
from hdlgen.learn.lutnet.settings import LutNetSettings
from hdlgen.learn.paper.settings import ArithmeticSettings, ForestSettings, LogicNetSettings
from hdlgen.learn.rules.settings import RuleSettings
from hdlgen.learn.score.settings import ScoreSettings
from hdlgen.learn.settings import MethodSettings, settings_of
from hdlgen.learn.signal.settings import SignalSettings
from hdlgen.learn.tsetlin.settings import TsetlinSettings


@dataclass(frozen=True)
class Method:
    """`learner` names a function from a `Task` and the settings to a `Learned`.

    `reads` lists the optional fields of `Task` that it acts on. A build that sets any other one
    is refused, so that no request is ignored.
    """

    learner: str
    settings: type[MethodSettings]
    reads: tuple[str, ...]

    def takes(self, name: str) -> bool:
        return name in self.reads or name in settings_of(self.settings)


_RULE_FIELDS = ("ranges", "text", "monotone", "teacher", "max_cost")
_ROUTES = "hdlgen.learn.paper.routes"
METHODS = {
    "auto": Method(
        "hdlgen.search.auto:learn_auto", RuleSettings, (*_RULE_FIELDS, "shifted_copies")
    ),
    "rules": Method("hdlgen.search.auto:learn_rules", RuleSettings, _RULE_FIELDS),
    "score": Method(
        "hdlgen.learn.score.learner:learn_score", ScoreSettings, ("ranges", "monotone", "max_cost")
    ),
    "compact": Method("hdlgen.learn.compact.learner:learn_compact", CompactSettings, ("ranges",)),
    "lutnet": Method(
        "hdlgen.learn.lutnet.learner:learn_lutnet",
        LutNetSettings,
        ("ranges", "text", "teacher", "shifted_copies"),
    ),
    "arithmetic": Method(f"{_ROUTES}:learn_arithmetic", ArithmeticSettings, ("network",)),
    "forest": Method(f"{_ROUTES}:learn_forest", ForestSettings, ("network",)),
    "logicnet": Method(f"{_ROUTES}:learn_logicnet", LogicNetSettings, ("network",)),
    "signal": Method("hdlgen.learn.signal.learner:learn_signal", SignalSettings, ()),
    "tsetlin": Method(
        "hdlgen.learn.tsetlin.learner:learn_tsetlin", TsetlinSettings, ("ranges", "text")
    ),
}


def require_taken(method: str, name: str) -> None:
    """Refuse an option that the method would ignore, and name the methods that take it."""
    if not METHODS[method].takes(name):
        others = [option("method", other) for other in METHODS if METHODS[other].takes(name)]
        close = get_close_matches(name, settings_of(METHODS[method].settings), n=1)
        remedy = f"did you mean {option(close[0])}?" if close else "no method does"
        remedy = f"use {' or '.join(others)}" if others else remedy
        raise InputError(f"{option('method', method)} does not take {option(name)}; {remedy}")

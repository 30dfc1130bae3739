"""What a user can ask of a build. The command line reads this, so it imports nothing heavy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from hdlgen.artifacts.saving import LUT_INPUTS, PROOF_SECONDS
from hdlgen.artifacts.targets import Request, checked_lut_inputs, unrolls
from hdlgen.errors import InputError, option, unknown_name
from hdlgen.flow.methods import METHODS, Method, require_taken
from hdlgen.learn.settings import MethodSettings, require_count, several

if TYPE_CHECKING:
    from hdlgen.circuit.cost import Budget
    from hdlgen.data.encoders import Ranges

METRICS = ("balanced_accuracy", "accuracy")
# The fields that Python callers may give among a method's settings.
_KEYWORD_FIELDS = (
    *("max_gates", "max_luts", "lut_inputs", "metric", "ranges", "text", "shifted_copies"),
    *("min_recall", "confidence", "cost", "max_cost", "cross_validate"),
)
MOST_FOLDS = 100


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """What every method shares, and in `settings` the method's own, by default its defaults.

    `rules` and `monotone` are as the user typed them. `text` names the columns of free text.
    `targets` are the circuit files to make, and `name` is the module's name in them. `cycles`
    is the most that a folded circuit may take for a row. `cost` is the price of measuring each
    column, and `cross_validate` a number of folds. With `fills_board`, `max_luts` is all the
    room that a board has.
    """

    method: str = "auto"
    seed: int = 0
    max_gates: int | None = None
    max_luts: int | None = None
    lut_inputs: int | None = None
    fills_board: bool = False
    metric: str = METRICS[0]
    min_recall: Mapping[str, float] = field(default_factory=dict)
    confidence: float | None = None
    cost: Mapping[str, float] = field(default_factory=dict)
    max_cost: float | None = None
    cross_validate: int | None = None
    rules: tuple[str, ...] = ()
    monotone: tuple[str, ...] = ()
    ranges: "Ranges" = field(default_factory=dict)
    text: tuple[str, ...] = ()
    shifted_copies: int | None = None
    targets: tuple[str, ...] = ()
    name: str = "classifier"
    cycles: int | None = None
    proof_seconds: float = PROOF_SECONDS
    settings: MethodSettings = field(default_factory=MethodSettings)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)
        if self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        require_count(option("seed"), self.seed, 2**31 - 1, least=0)
        # A grid search hands out NumPy integers, which lack some of int's methods and can overflow.
        self._set("seed", int(self.seed))
        self._check_sizes()
        if not self.proof_seconds > 0:
            raise InputError(f"{option('proof_seconds', self.proof_seconds)} must be above 0")
        for name in ("rules", "monotone", "text"):
            self._set(name, several(getattr(self, name)))
        self._set("ranges", mapping("ranges", self.ranges, '{"adc0": (0, 4095)}'))
        self._set("min_recall", mapping("min_recall", self.min_recall, '{"admit": 0.95}'))
        for name, recall in self.min_recall.items():
            if not (isinstance(recall, Real) and 0 < float(recall) <= 1):
                raise InputError(
                    f"{option('min_recall')} {name}={recall} must be above 0 and at most 1"
                )
        self._check_confidence()
        self._check_prices()
        if self.cross_validate is not None:
            require_count(option("cross_validate"), self.cross_validate, MOST_FOLDS, least=2)
        self._check_folding()
        if type(self.settings) is MethodSettings:
            self._set("settings", self.chosen.settings())

    def _check_confidence(self) -> None:
        if self.confidence is None:
            return
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            given = option("confidence", self.confidence)
            raise InputError(f"{given} must be above 0 and below 1, such as 0.9")
        if not self.min_recall:
            raise InputError(
                f"{option('confidence')} is that of a floor; add {option('min_recall')}, "
                "or leave it out"
            )

    def _check_prices(self) -> None:
        self._set("cost", mapping("cost", self.cost, '{"lactate": 12.5}'))
        prices = {f"{option('cost')} {name}": price for name, price in self.cost.items()}
        if self.max_cost is not None:
            prices[option("max_cost")] = self.max_cost
            require_taken(self.method, "max_cost")
            if not self.cost:
                raise InputError(f"{option('max_cost')} needs columns with a {option('cost')}")
        for name, price in prices.items():
            if not (isinstance(price, Real) and 0 <= float(price) < math.inf):
                raise InputError(f"{name} is {price!r}, but a price must be a number from 0 up")

    def _check_folding(self) -> None:
        if self.cycles is not None:
            require_count(option("cycles"), self.cycles)
        budgets = [name for name in ("max_gates", "max_luts") if getattr(self, name) is not None]
        asked = [*budgets, *["monotone"] * bool(self.monotone)]
        if not unrolls(self.targets, Request(self.name, 0, cycles=self.cycles)) and asked:
            raise InputError(
                f"{option(asked[0])} is about the unrolled circuit, which a folded build never "
                f"makes; leave it out, or add {option('target', 'aiger')}"
            )

    def _check_sizes(self) -> None:
        for name in ("max_gates", "max_luts", "shifted_copies"):
            if (value := getattr(self, name)) is not None:
                require_count(option(name), value, 2**63, least=0)
                self._set(name, int(value))
        self._set("lut_inputs", checked_lut_inputs(self.lut_inputs))
        if self.max_gates is not None and self.max_luts is not None:
            raise InputError(
                f"a build has one budget; give {option('max_gates')} or {option('max_luts')}"
            )

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def chosen(self) -> Method:
        return METHODS[self.method]

    @property
    def device_lut_inputs(self) -> int | None:
        """The size of LUT that the circuit is mapped to, if it is."""
        is_mapped = self.max_luts is not None or self.method == "lutnet"
        return self.lut_inputs or (LUT_INPUTS[0] if is_mapped else None)

    @property
    def request(self) -> Request:
        return Request(self.name, self.proof_seconds, self.device_lut_inputs, self.cycles)

    @property
    def unrolls(self) -> bool:
        """False for a folded build, which never synthesises the unrolled netlist."""
        return unrolls(self.targets, self.request)

    @property
    def budget(self) -> "Budget":
        """Sizes are in LUTs where the circuit is mapped to them, unless gates are limited."""
        from hdlgen.circuit.cost import LUTS, Budget

        if self.device_lut_inputs and self.max_gates is None:
            return Budget(self.max_luts, LUTS[self.device_lut_inputs])
        return Budget(self.max_gates)

    def with_settings(self, given: Mapping[str, Any]) -> "BuildOptions":
        """With the method's settings by name, as flags and Python keywords give them."""
        shared = {name: given[name] for name in _KEYWORD_FIELDS if name in given}
        own = {name: value for name, value in given.items() if name not in shared}
        for name in own:
            require_taken(self.method, name)
        return replace(self, settings=self.chosen.settings(**own), **shared)


def mapping(name: str, given: Any, example: str) -> dict[Any, Any]:
    if not (given is None or isinstance(given, Mapping)):
        raise InputError(f"{name} is {given!r}, but must be a dict, such as {example}")
    return dict(given or {})

"""Meet recall floors by moving a circuit's operating point, judged on rows that it has not seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hdlgen.circuit import Circuit, ClassOutput, Output
from hdlgen.circuit.calibration import VoteLink
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.points import cutoff, possible_totals
from hdlgen.constraints.confidence import Evidence, rows_needed
from hdlgen.constraints.operating_point import favoured, favoured_enough
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import hold_out
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Trial
from hdlgen.learn.calibration import Fit
from hdlgen.progress import log
from hdlgen.synth.ports import Runner

# The share of the rows that validates. It grows only as far as a confidence needs.
VALIDATION_SHARES = [percent / 100 for percent in range(25, 81)]
# Each round favours some class further, so demands that conflict show up within a few.
ROUNDS = 8

Overruled = Callable[[Circuit], Circuit]
# From a circuit at some operating point, and a class, to the number of that class's rows missed.
MissCounter = Callable[[Circuit, int], int]


def recall_floors(output: Output, min_recall: Mapping[str, float]) -> dict[int, float]:
    if not isinstance(output, ClassOutput):
        raise InputError(f"{option('min_recall')} needs classes; leave it out for regression")
    return {output.index(name): floor for name, floor in min_recall.items()}


class Floors:
    """The least recall of some classes, each to hold on new rows with any given `confidence`."""

    def __init__(
        self, output: Output, min_recall: Mapping[str, float], confidence: float | None
    ) -> None:
        self.by_class, self.confidence = recall_floors(output, min_recall), confidence
        assert isinstance(output, ClassOutput)
        self.names = output.names

    def split(self, data: Dataset, seed: int) -> tuple[Dataset, Dataset | None]:
        """Training rows, and validation rows enough to judge the floors."""
        for share in VALIDATION_SHARES:
            kept, held = hold_out(data, share, seed)
            if not (short := self._short_of_rows(data.take(held))):
                break
        else:
            raise self._too_few(data, short[0], share)
        if share > 0.5:
            log.warning(
                "%s takes %.0f %% of the rows to set the cut-off, which leaves few to learn from; "
                "%s uses every row for both",
                *(option("confidence"), 100 * share, option("method", "score")),
            )
        return (data.take(kept), data.take(held)) if len(held) else (data, None)

    def require_rows(self, data: Dataset) -> None:
        """Refuse a confidence that all these rows together can't give."""
        if short := self._short_of_rows(data):
            raise self._too_few(data, short[0])

    def _too_few(self, data: Dataset, index: int, share: float = 1) -> InputError:
        assert self.confidence
        floor, (rows, worth) = self.by_class[index], Evidence.of(data, index)
        if floor == 1:
            return InputError(f"no number of rows can give {self}; ask for a floor below 1")
        needed = rows_needed(floor, self.confidence)
        more = f", so {math.ceil(needed / share) + 1} with some to learn from" * (share < 1)
        alike = f", worth {worth:.0f} as those of a group may be alike" * (worth < rows - 0.5)
        return InputError(
            f"{self} needs {needed} rows of {self.names[index]!r} to set the cut-off{more}, but "
            f"the training rows have {rows}{alike}. Add rows, or lower the floor or the confidence"
        )

    def _short_of_rows(self, data: Dataset) -> list[int]:
        """The classes whose floors would stay unsure even if no row were missed."""
        return [
            index
            for index, floor in self.by_class.items()
            if self.confidence and Evidence.of(data, index).confidence(0, floor) < self.confidence
        ]

    def __str__(self) -> str:
        floors = ", ".join(f"{self.names[at]}={floor:g}" for at, floor in self.by_class.items())
        sure = f" with {option('confidence', self.confidence)}" if self.confidence else ""
        return f"{option('min_recall')} {floors}{sure}"


class OperatingPoint:
    """Shifts class scores just enough to meet each floor on the `validation` rows."""

    judged_on = "validation rows"

    def __init__(self, validation: Dataset, floors: Floors) -> None:
        self.validation, self.floors = validation, floors
        self.evidence = {index: Evidence.of(validation, index) for index in floors.by_class}
        for index, floor in floors.by_class.items():
            count, name = self.evidence[index].rows, floors.names[index]
            if not count:
                raise InputError(f"class {name!r} has too few rows to check {option('min_recall')}")
            if count * (1 - floor) < 1 and not floors.confidence:
                log.warning(
                    "%s rests on only %d %s of %r; expect less on new rows",
                    *(option("min_recall"), count, self.judged_on, name),
                )

    def apply(self, circuit: Circuit, overruled: Overruled) -> Circuit:
        """Recall is judged on `overruled(circuit)`, since a rule can take rows from a class."""
        own = _miss_counter(circuit, self.validation, overruled)
        out_of_fold = self._fold_miss_counter(circuit, overruled)

        def is_met(moved: Circuit, index: int) -> bool:
            misses, evidence = (
                max(own(moved, index), out_of_fold(moved, index)),
                self.evidence[index],
            )
            floor, confidence = self.floors.by_class[index], self.floors.confidence
            is_sure = not confidence or evidence.confidence(misses, floor) >= confidence
            return is_sure and (evidence.rows - misses) / evidence.rows >= floor

        for _ in range(ROUNDS):
            unmet = [index for index in self.evidence if not is_met(circuit, index)]
            if not unmet:
                return circuit
            circuit = favoured_enough(circuit, unmet[0], is_met)
        raise InputError(
            f"no operating point gives {self.floors} on the {self.judged_on}; "
            f"lower a floor, raise the budget, or drop any {option('rules')} that gives "
            "its rows another class"
        )

    def report(
        self, circuit: Circuit, runner: Runner, scored: dict[str, Any], overruled: Overruled
    ) -> dict[str, dict[str, Any]]:
        """Each floor, how likely it is to hold, and the recall where it was judged and scored."""
        found, answers = {}, runner.on_rows(self.validation.features)
        out_of_fold = self._fold_miss_counter(circuit, overruled)
        for index, floor in self.floors.by_class.items():
            simulated = int((answers[self.validation.targets == index] != index).sum())
            misses, evidence = max(simulated, out_of_fold(circuit, index)), self.evidence[index]
            found[self.floors.names[index]] = {
                "floor": floor,
                "validation_recall": (evidence.rows - misses) / evidence.rows,
                "validation_rows": evidence.rows,
                "judged_on": self.judged_on,
                "confidence": evidence.confidence(misses, floor),
                "asked_confidence": self.floors.confidence,
                "recall": scored["per_class"][self.floors.names[index]]["recall"],
            }
        return found

    def _fold_miss_counter(self, circuit: Circuit, overruled: Overruled) -> MissCounter:
        return lambda moved, index: 0


class CrossValidatedCutoff(OperatingPoint):
    """For a score that was learned from all these rows, and again in folds that each left some out.

    The folds' totals differ from the score's own, so each is cut at the same risk. A floor must
    hold both on the rows that the folds left out, and on the score itself.
    """

    judged_on = "rows out of fold"

    def __init__(
        self, training: Dataset, floors: Floors, trials: Callable[[Circuit], Sequence[Trial]]
    ) -> None:
        super().__init__(training, floors)
        self.trials = trials

    def _fold_miss_counter(self, circuit: Circuit, overruled: Overruled) -> MissCounter:
        slope, intercept = _log_odds(circuit, self.validation)
        totals, folds = possible_totals(circuit), []
        for held, fold, training, _ in self.trials(circuit):
            assert fold and training
            folds.append((fold, *_log_odds(fold, training), _miss_counter(fold, held, overruled)))

        def misses(moved: Circuit, index: int) -> int:
            below = [total for total in totals if total < cutoff(moved)[0]]
            if len(below) in (0, len(totals)):  # every row gets one class, in or out of fold
                return 0
            boundary = intercept + slope * (below[-1] + totals[len(below)]) / 2
            count = 0
            for fold, own_slope, own_intercept, count_misses in folds:
                decision = find_decision(fold)
                assert decision
                lowered = cutoff(fold)[0] - math.ceil((boundary - own_intercept) / own_slope)
                count += count_misses(favoured(fold, decision, 1, lowered), index)
            return count

        return misses


def _miss_counter(circuit: Circuit, rows: Dataset, overruled: Overruled) -> MissCounter:
    codes = overruled(circuit).encoding.encode(rows.features)
    return lambda moved, index: int(
        (overruled(moved).evaluate(codes[rows.targets == index]) != index).sum()
    )


def _log_odds(circuit: Circuit, rows: Dataset) -> tuple[float, float]:
    """The slope and intercept of the positive class's log-odds against a score's total."""
    link, (needed, positive) = Fit(circuit, rows).plain, cutoff(circuit)
    assert isinstance(link, VoteLink)
    return link.slope, link.biases[positive] - link.biases[1 - positive] - link.slope * (
        needed - 0.5
    )

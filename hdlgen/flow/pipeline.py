"""The one way from rows to a checked circuit: search, constrain, synthesise, check, measure, save.

The command line, the estimators, `convert` and `sweep` all come through here, with `Inputs`.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from hdlgen.artifacts.export import summary_bytes, write_targets
from hdlgen.artifacts.saving import (
    FOLDED,
    MODEL,
    SCORECARD,
    SUMMARY,
    add_files,
    model_line,
    replace_files,
)
from hdlgen.circuit import Circuit, ClassOutput
from hdlgen.circuit.model_file import fingerprint, to_json
from hdlgen.circuit.points import SCORE
from hdlgen.circuit.scorecards import encoding_lines, scorecard
from hdlgen.constraints.feature_rules import FeatureRules
from hdlgen.constraints.guarantees import Guarantees, cost
from hdlgen.constraints.prices import Prices
from hdlgen.constraints.recall import CrossValidatedCutoff, Floors, OperatingPoint
from hdlgen.data.reading import remember_reading
from hdlgen.data.signals import Signal
from hdlgen.data.stated_ranges import ranges_by_column
from hdlgen.errors import option
from hdlgen.flow.constants import ConstantError, check_not_constant
from hdlgen.flow.cross_validation import cross_validate, split_into_folds
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.learning import learn
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.signals import options_for, playbacks, remember_recording, summarise_signal
from hdlgen.flow.summary import summarise
from hdlgen.interrupts import interruptible
from hdlgen.learn.api import Learned, Task, Trial
from hdlgen.learn.calibration import calibrate
from hdlgen.progress import log
from hdlgen.search.budget import OverBudgetError, fit_budget
from hdlgen.synth.folding import FoldedRunner
from hdlgen.synth.netlist import Netlist, TooLargeError, netlist_of
from hdlgen.synth.ports import AigRunner

UNBUILT = "unbuilt"


@interruptible()
def build(inputs: Inputs, options: BuildOptions) -> "Built":
    """The build, with what other builds show of it: without monotonicity, and in folds."""
    options = options_for(inputs.training, options)
    folds = options.cross_validate and split_into_folds(
        inputs, options.cross_validate, options.seed
    )
    built = _build_once(inputs, options)
    if options.monotone and (free := _without_monotone(inputs, options)):
        built.summary["costs"]["monotone"] = cost(built.netlist, free, inputs.scored)
    if folds:
        built.summary["cross_validation"] = cross_validate(folds, inputs, options, _build_once)
    return built


def _build_once(inputs: Inputs, options: BuildOptions) -> "Built":
    found = search(inputs, options)
    given, inputs = inputs, found.inputs
    parts = (inputs.training, inputs.validation, inputs.holdout)
    try:
        fitted = fit_budget(found.learned, options.budget, found.constrain)
        check_not_constant(fitted.circuit, given, options, search)
        netlist = netlist_of(found.calibrated(fitted.circuit))
        tables = [part.features for part in parts if part is not None]
        rows = playbacks(parts) if netlist.circuit.front_end else pd.concat(tables)
        checks = netlist.check(options.proof_seconds, rows) if options.unrolls else {}
        files, written = write_targets(netlist, options.targets, options.request, checks)
    except TooLargeError as error:
        raise UnbuiltError(error, found) from None
    # Wherever there is a folded circuit, it gives the scores, so it is checked on those rows too.
    circuit, folded = netlist.circuit, files.get(FOLDED)
    if circuit.front_end:
        summary = summarise_signal(netlist, found.learned, inputs, options) | written
    else:
        runner = FoldedRunner(circuit, folded) if folded else AigRunner(circuit, netlist.aig)
        summary = summarise(netlist, runner, found.learned, inputs, options) | written
    summary["checks"] |= {"folded_rows": len(inputs.scored)} if folded else {}
    summary |= found.guarantees.summary(fitted, inputs.scored, options.unrolls)
    if found.point:
        scores, overruled = summary["circuit"], found.guarantees.apply
        summary["min_recall"] = found.point.report(circuit, runner, scores, overruled)
    if options.cost:
        read = {column.name for column in circuit.encoding.columns} - {*summary["unread_columns"]}
        summary |= Prices(options.cost, options.max_cost).summary(read)
    return Built(netlist, summary, files | _own_files(found.learned, netlist.circuit))


def search(inputs: Inputs, options: BuildOptions) -> "Found":
    """Check the constraints against the rows, so that a mistake costs no training; then learn."""
    training, wanted = inputs.training, options.min_recall
    ranges = ranges_by_column(options.ranges, training.features) if options.ranges else {}
    guarantees = (FeatureRules if isinstance(training, Signal) else Guarantees)(
        *(training, options.rules, options.monotone, options.proof_seconds),
        ranges=ranges,
        text=options.text,
    )
    floors = Floors(training.output, wanted, options.confidence) if wanted else None
    # A model that was trained elsewhere never saw these rows, so all of them can validate it.
    # A score is judged in its own folds.
    is_in_folds = options.method == SCORE and not (inputs.model or inputs.validation)
    if floors and (is_in_folds or inputs.model or inputs.validation):
        floors.require_rows(inputs.validation or training)
    elif floors:
        training, validation = floors.split(training, options.seed)
        inputs = replace(inputs, training=training, validation=validation)
    prices = Prices(options.cost, options.max_cost)
    task = Task(
        training,
        seed=options.seed,
        metric=options.metric,
        max_gates=options.budget.gates,
        costs=options.budget.costs,
        fills_board=options.fills_board,
        min_recall=wanted,
        ranges=ranges,
        edges=guarantees.edges,
        text=options.text,
        monotone=guarantees.directions,
        network=inputs.network,
        shifted_copies=options.shifted_copies,
        unaffordable=prices.unaffordable(training, guarantees.columns, options.seed),
    )
    task = task if options.chosen.takes("shifted_copies") else task.with_copies()
    if inputs.model:
        from hdlgen.flow.importing import import_model

        learned = import_model(inputs.model, task, options)
    else:
        log.info("learning from %s rows by %s", f"{len(training):,}", options.method)
        learned = learn(task, options)
        learned = learned if floors else guarantees.simplified(learned)
    point: OperatingPoint | None = None
    if floors and is_in_folds:
        point = CrossValidatedCutoff(training, floors, learned.trials)
    elif floors:
        point = OperatingPoint(inputs.validation or training, floors)
    return Found(learned, inputs, guarantees, point)


@dataclass(frozen=True)
class Found:
    """What the search learned, the rows as it split them, and the constraints still to build in."""

    learned: Learned
    inputs: Inputs
    guarantees: Guarantees
    point: OperatingPoint | None

    def constrain(self, circuit: Circuit) -> Circuit:
        """A learned circuit as it will ship: at its operating point, and obeying the rules."""
        if self.point:
            circuit = self.point.apply(circuit, self.guarantees.apply)
        if isinstance(self.inputs.training, Signal):
            circuit = remember_recording(circuit, self.inputs.training)
        elif self.inputs.reading:
            circuit = remember_reading(circuit, self.inputs.reading)
        return self.guarantees.apply(circuit)

    def calibrated(self, circuit: Circuit) -> Circuit:
        """With probabilities, if there are rows that can show them to be honest."""
        training, validation = self.inputs.training, self.inputs.validation
        if not isinstance(circuit.output, ClassOutput) or circuit.front_end:
            return circuit
        trials = [Trial(validation)] if validation else self.learned.trials(circuit)
        return (
            circuit.replace(calibration=calibrate(circuit, training, trials)) if trials else circuit
        )


@dataclass(frozen=True)
class Built:
    """A checked circuit, what was measured of it, and the files made from it."""

    netlist: Netlist
    summary: dict[str, Any]
    files: dict[str, bytes]

    @property
    def circuit(self) -> Circuit:
        return self.netlist.circuit

    def contents(self) -> dict[str, bytes]:
        """The files of its build folder."""
        return {MODEL: to_json(self.circuit), SUMMARY: summary_bytes(self.summary), **self.files}

    def save(self, folder: Path) -> list[Path]:
        replace_files(folder, files := self.contents())
        return [folder / name for name in files]


class UnbuiltError(TooLargeError):
    """A model was trained but is too large to synthesise. `save` keeps the training's work."""

    def __init__(self, cause: TooLargeError, found: Found) -> None:
        super().__init__(str(cause))
        circuit = found.learned.circuit
        self.files = {
            MODEL: to_json(found.constrain(circuit)),
            **_own_files(found.learned, circuit),
        }

    def save(self, folder: Path) -> Path:
        """The build has failed, so an earlier one in the folder stays whole."""
        if not (folder / MODEL).exists():
            replace_files(folder, self.files)
            return folder
        add_files(folder, {f"{UNBUILT}/{name}": data for name, data in self.files.items()})
        return folder / UNBUILT


def _without_monotone(inputs: Inputs, options: BuildOptions) -> Netlist | None:
    name = option("monotone")
    log.info("building again without %s, to measure what it costs", name)
    try:
        return _build_once(inputs, replace(options, monotone=(), targets=(), cycles=None)).netlist
    except (OverBudgetError, ConstantError):
        log.warning("nothing fits the budget without %s, so its cost is not reported", name)
        return None


def _own_files(learned: Learned, circuit: Circuit) -> dict[str, bytes]:
    files = dict(learned.files(circuit)) if learned.files else {}
    if lines := scorecard(circuit):
        files[SCORECARD] = "\n".join([*lines, *encoding_lines(circuit), ""]).encode()
    mark = f"{model_line(fingerprint(circuit))}\n".encode()
    return {name: data + mark * name.endswith(".txt") for name, data in files.items()}

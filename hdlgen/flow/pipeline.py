"""From rows to a checked circuit and its summary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hdlgen.artifacts.export import summary_bytes, target_files
from hdlgen.artifacts.saving import MODEL, SUMMARY, replace_files
from hdlgen.circuit import Circuit, ClassOutput
from hdlgen.circuit.model_file import to_json
from hdlgen.circuit.scorecards import scorecard
from hdlgen.constraints.guarantees import Guarantees, cost
from hdlgen.constraints.recall import VALIDATION_SHARE, OperatingPoint, recall_floors
from hdlgen.data.dataset import Dataset
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import remember_reading
from hdlgen.data.splits import hold_out
from hdlgen.errors import InputError
from hdlgen.flow.methods import learn
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.summary import summarise
from hdlgen.learn.api import Learned
from hdlgen.progress import log
from hdlgen.search.budget import OverBudgetError, fit_budget
from hdlgen.synth.netlist import Netlist, TooLargeError

SCORECARD = "scorecard.txt"


@dataclass(frozen=True)
class Built:
    """A checked circuit, what was measured of it, and the learner's own files."""

    netlist: Netlist
    summary: dict[str, Any]
    files: dict[str, bytes]
    holdout_rows: list[int]

    @property
    def circuit(self) -> Circuit:
        return self.netlist.circuit

    def save(self, folder: Path, targets: Iterable[str], name: str = "classifier") -> list[Path]:
        files = {
            MODEL: to_json(self.circuit),
            SUMMARY: summary_bytes(self.summary),
            **target_files(self.netlist, targets, name),
            **self.files,
        }
        replace_files(folder, files)
        return [folder / name for name in files]


class UnbuiltError(TooLargeError):
    """A model was trained but is too large to synthesise. `files` keep the training's work."""

    def __init__(self, cause: TooLargeError, files: dict[str, bytes]) -> None:
        super().__init__(str(cause))
        self.files = files


def split_off(data: Dataset, holdout: float, seed: int) -> tuple[Dataset, Dataset | None]:
    """The training rows and the holdout, which is None if it would be empty."""
    if not 0 <= holdout < 1:
        raise InputError(f"--holdout is {holdout:g}, but must be at least 0 and below 1")
    kept, held = hold_out(data, holdout, seed)
    if isinstance(data.output, ClassOutput) and set(data.targets[kept]) != set(data.targets):
        raise InputError(f"--holdout {holdout:g} leaves a class with no training row; lower it")
    return (data.take(kept), data.take(held)) if len(held) else (data, None)


def build(
    training: Dataset,
    holdout: Dataset | None,
    options: BuildOptions,
    reading: TableOptions | None = None,
) -> Built:
    guarantees = guarantees_for(options, training)
    log.info("learning from %s rows by %s", f"{len(training):,}", options.method)
    lessons, validation = training, None
    if options.min_recall:
        recall_floors(training.output, options.min_recall)  # so that a mistake costs no training
        lessons, validation = split_off(training, VALIDATION_SHARE, options.seed)
    learned = learn(lessons, learning_options(options, guarantees))
    built = finish(learned, lessons, holdout, options, reading, validation, guarantees)
    again = partial(build, training, holdout, reading=reading)
    return with_monotone_cost(built, again, options, holdout or lessons)


def guarantees_for(options: BuildOptions, training: Dataset) -> Guarantees:
    ranges, text = options.settings.get("ranges"), options.settings.get("text", ())
    return Guarantees(
        training, options.rules, options.monotone, options.proof_seconds, ranges, text
    )


def learning_options(options: BuildOptions, guarantees: Guarantees) -> BuildOptions:
    setting = {"monotone": guarantees.directions} if guarantees.directions else {}
    return replace(options, settings={**options.settings, **setting})


def with_monotone_cost(
    built: Built, again: Callable[[BuildOptions], Built], options: BuildOptions, scored: Dataset
) -> Built:
    if options.monotone:
        log.info("building again without --monotone, to measure what it costs")
        try:
            free = again(replace(options, monotone=()))
        except OverBudgetError:
            log.warning("nothing fits --max-gates without --monotone, so its cost is not reported")
        else:
            built.summary["costs"]["monotone"] = cost(built.netlist, free.netlist, scored)
    return built


def finish(
    learned: Learned,
    training: Dataset,
    holdout: Dataset | None,
    options: BuildOptions,
    reading: TableOptions | None = None,
    validation: Dataset | None = None,
    guarantees: Guarantees | None = None,
) -> Built:
    """Meet the budget, synthesise, check and measure. The holdout is only ever measured.

    Recalls are set on `validation`, or on the training rows if the model never learned from them.
    """
    if guarantees is None:
        refuse_monotone(options)
    promised = guarantees or guarantees_for(options, training)
    point = (
        OperatingPoint(validation or training, options.min_recall) if options.min_recall else None
    )

    def adjust(circuit: Circuit) -> Circuit:
        circuit = point.apply(circuit, promised.apply) if point else circuit
        return promised.apply(remember_reading(circuit, reading) if reading else circuit)

    try:
        netlist = fit_budget(learned, options.max_gates, adjust)
        rows = pd.concat(
            [part.features for part in (training, validation, holdout) if part is not None]
        )
        checks = netlist.check(options.proof_seconds, rows)
    except TooLargeError as error:
        kept = {MODEL: to_json(adjust(learned.circuit)), **_own_files(learned, learned.circuit)}
        raise UnbuiltError(error, kept) from None
    summary = summarise(netlist, learned, training, holdout, options) | {"checks": checks}
    summary |= promised.summary(netlist, holdout or training)
    if point:
        summary["min_recall"] = point.report(netlist, summary["circuit"])
    holdout_rows = [] if holdout is None else list(holdout.features.index)
    return Built(netlist, summary, _own_files(learned, netlist.circuit), holdout_rows)


def refuse_monotone(options: BuildOptions) -> None:
    if options.monotone:
        raise InputError(
            "--monotone constrains a learner, and this model is trained already; check it with "
            "`hdlgen verify --monotone`, or use --method rules"
        )


def _own_files(learned: Learned, circuit: Circuit) -> dict[str, bytes]:
    files = dict(learned.files(circuit)) if learned.files else {}
    return files | (
        {SCORECARD: "\n".join([*lines, ""]).encode()} if (lines := scorecard(circuit)) else {}
    )

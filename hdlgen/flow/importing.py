"""From a trained model to a circuit: faithfully, by one of the paper's routes, or distilled."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.signals import Windows
from hdlgen.errors import InputError, listed, option
from hdlgen.flow.learning import learn
from hdlgen.flow.options import BuildOptions
from hdlgen.importers.faithful import convert_faithfully
from hdlgen.importers.features import Floats
from hdlgen.importers.labels import Labelling
from hdlgen.importers.model import Source, UnsupportedError, running
from hdlgen.importers.paper_network import paper_network
from hdlgen.importers.stored_window import stored_window
from hdlgen.learn.api import Learned, Reference, Task, Trial
from hdlgen.learn.paper.settings import ArithmeticSettings
from hdlgen.progress import log
from hdlgen.search.budget import size_of
from hdlgen.synth.netlist import netlist_of

# Synthesis is not worth trying on a model, or an estimate, this many times beyond the budget.
HOPELESS = 4
# A number column with no more values than this may hold codes that a teacher's encoder knows.
FEW_VALUES = 64
# Most models show on these that they are no constant.
FIRST_ROWS = 200


@dataclass(frozen=True)
class Imported:
    """A model, its classes under the user's names, and the share of rows that may differ."""

    source: Source
    labels: Labelling
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise InputError(
                f"{option('tolerance')} is {self.tolerance!r}, but must be a share of the rows "
                "from 0 to below 1, such as 0.01"
            )

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        with running(self.source.name, self.source.table):
            predictions = self.source.predict(rows)
        if self.source.classes is not None and (predictions < 0).any():
            raise InputError(
                f"{self.source.name} predicts something other than its classes, as it may with a "
                "custom objective; train it with one of its library's own"
            )
        return self.labels.answers(predictions)

    def is_constant_on(self, rows: pd.DataFrame) -> bool:
        return all(np.ptp(self.predict(part)) == 0 for part in (rows[:FIRST_ROWS], rows))

    def self_labelled(self, rows: pd.DataFrame) -> Dataset:
        """The rows, with the model's own predictions for labels."""
        return Dataset(rows, self.predict(rows), self.labels.output)


def in_order_of(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """The model's columns in the table's order, which is the order of the circuit's ports."""
    names = [str(name) for name in table.columns if str(name) in source.table]
    return source.table[names] if len(names) == source.table.shape[1] else source.table


def import_model(imported: Imported, task: Task, options: BuildOptions) -> Learned:
    """Convert the model if the options allow that, and otherwise distil it."""
    source, training, settings = imported.source, task.data, options.settings
    if task.monotone and options.method != "rules":
        raise InputError(
            f"{option('monotone')} constrains a learner, and this model is trained already; "
            f"check it with `hdlgen verify --monotone`, or use {option('method', 'rules')}"
        )
    if task.unaffordable and options.method == "auto":
        raise InputError(
            f"{option('max_cost')} constrains a learner, and this model is trained already; "
            f"distil it with {option('method', 'rules')}"
        )
    if isinstance(settings, ArithmeticSettings):
        learned = _translated(imported, task, options, settings)
    elif options.method not in ("auto", "signal"):
        reason = f"{option('method', options.method)} was given"
        learned = _distilled(imported, task, options, reason)
    elif task.max_gates is None:
        learned = _faithful(imported, task, options)
    else:
        learned = _within_budget(imported, task, options, task.max_gates)
    is_table = learned.circuit.front_end is None
    unusual = learned.circuit.encoding.input_warnings(training.features) if is_table else []
    for warning in [*source.notes, *unusual]:
        log.warning("%s", warning)
    columns = list(source.table.columns)
    order = f"The model has no column names, so it reads, in order: {listed(columns, 40)}."
    notes = (
        *source.notes,
        *([] if source.named or not is_table else [order]),
        *imported.labels.notes,
    )
    details = {"distilled": False, "model_columns": columns, **learned.details}
    reference = Reference(source.name, imported.predict)
    learned = replace(learned, notes=(*learned.notes, *notes), details=details)
    return replace(learned, reference=reference, trials=lambda _: _trials(imported, training))


def _trials(imported: Imported, rows: Dataset) -> list[Trial]:
    """The model may have been trained on these rows, so its probabilities replace their labels."""
    source, places = imported.source, imported.labels.places
    if not (ask := source.probabilities) or places is None:
        return []

    def teacher(features: pd.DataFrame) -> Floats:
        with running(source.name, source.table):
            return ask(features)[:, np.argsort(places)]

    return [Trial(rows, teacher=teacher)]


def _faithful(imported: Imported, task: Task, options: BuildOptions) -> Learned:
    unused = [name for name in ("text", "shifted_copies") if getattr(task, name)]
    if others := options.settings.changed() + unused:
        raise InputError(
            f"{option(others[0])} has no part in a faithful conversion; leave it out, "
            f"or choose a {option('method')} that takes it"
        )
    labels, rows = imported.labels, task.data.features
    data = task.data
    window = stored_window(data.channels, data.window) if isinstance(data, Windows) else None
    circuit, notes, details = convert_faithfully(
        *(imported.source, rows, labels.own, imported.tolerance, task.ranges, task.seed),
        edges=task.edges,
        front=window,
    )
    return Learned(labels.applied(circuit), notes=notes, details=details)


def _within_budget(
    imported: Imported, task: Task, options: BuildOptions, max_gates: int
) -> Learned:
    reason, costs = f"it is too large for {task.budget}", task.costs
    try:
        if imported.source.read().core.size <= HOPELESS * max_gates:
            learned = _faithful(imported, task, options)
            circuit = learned.circuit
            is_near = circuit.cost(costs) <= HOPELESS * max_gates + 100
            if is_near and size_of(netlist_of(circuit), costs) * costs.gates_per_unit <= max_gates:
                return learned
    except UnsupportedError as error:
        reason = f"hdlgen can't convert {error.part}"
    return _distilled(imported, task, options, reason)


def _distilled(imported: Imported, task: Task, options: BuildOptions, reason: str) -> Learned:
    source, output, training = imported.source, imported.labels.output, task.data
    if not isinstance(output, ClassOutput) and options.method == "auto":
        raise InputError(
            f"{source.name} would have to be distilled, as {reason}, but the gate-priced learners "
            f"need classes; raise {option('tolerance')} or {option(task.budget.parameter)}, "
            f"or use {option('method', 'tsetlin')}"
        )
    log.info("distilling %s, as %s", source.name, reason)
    # A method that takes no teacher learns from the model's answers in place of the labels.
    if options.chosen.takes("teacher"):
        task = replace(task, teacher=_Teacher(imported, training.features))
    else:
        training = replace(training, targets=imported.predict(training.features))
        if isinstance(output, ClassOutput) and len(set(training.targets)) < 2:
            raise InputError(
                f"{source.name} gives every calibration row the class "
                f"{output.names[training.targets[0]]!r}, so {option('method', options.method)} "
                "has nothing to learn from; add rows of the other classes"
            )
    learned = learn(replace(task, data=training), options)
    note = f"Distilled {source.name}, as {reason}: the circuit imitates it and is not a copy."
    details = {**learned.details, "distilled": True}
    return replace(learned, notes=(note, *learned.notes), details=details)


class _Teacher:
    """From rows, synthetic ones among them, to the probability of each of the output's classes."""

    def __init__(self, imported: Imported, rows: pd.DataFrame) -> None:
        self.source, self.places = imported.source, imported.labels.places
        values = {name: np.unique(c.dropna()) for name, c in rows.select_dtypes("number").items()}
        self.codes = {name: seen for name, seen in values.items() if 0 < len(seen) <= FEW_VALUES}
        self.probabilities = self.source.probabilities
        if self.probabilities:
            with running(self.source.name, self.source.table):
                shares, answers = self.probabilities(rows), self.source.predict(rows)
            # A model with a threshold of its own doesn't answer with its likeliest class.
            if (shares[np.arange(len(rows)), answers] < shares.max(axis=1) - 1e-6).any():
                self.probabilities = None

    def __call__(self, rows: pd.DataFrame) -> Floats:
        assert self.places is not None
        rows = rows.copy()
        for name, seen in self.codes.items():
            nearest = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, rows[name].to_numpy())]
            rows[name] = np.where(rows[name].isna(), np.nan, nearest)
        with running(self.source.name, self.source.table):
            if self.probabilities:
                return self.probabilities(rows)[:, np.argsort(self.places)]
            return np.eye(len(self.places))[self.places[self.source.predict(rows)]]


def _translated(
    imported: Imported, task: Task, options: BuildOptions, settings: ArithmeticSettings
) -> Learned:
    if others := settings.training.changed():
        raise InputError(
            f"{option('method', options.method)} with a trained model "
            f"does not take {option(others[0])}"
        )
    network = paper_network(imported.source, task.data.features, imported.labels.own)
    learned = learn(replace(task, network=network), options)
    return replace(learned, circuit=imported.labels.applied(learned.circuit))

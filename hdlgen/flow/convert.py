"""From a trained model to a circuit: faithfully, by one of the paper's routes, or distilled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from hdlgen.circuit import Circuit, ClassOutput
from hdlgen.data.arrays import features_from_array
from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError, listed
from hdlgen.flow.methods import learn, takes
from hdlgen.flow.options import PAPER_ROUTES, BuildOptions
from hdlgen.importers.faithful import convert_faithfully
from hdlgen.importers.features import Floats
from hdlgen.importers.files import load_model
from hdlgen.importers.labels import Labelling, labelling
from hdlgen.importers.libraries import open_model
from hdlgen.importers.model import Source, UnsupportedError, running
from hdlgen.importers.paper_network import paper_network
from hdlgen.importers.tables import plain_rows
from hdlgen.learn.api import Learned, Reference
from hdlgen.progress import log
from hdlgen.search.budget import fit_budget
from hdlgen.synth.netlist import netlist_of

# Synthesis is not worth trying on a model, or an estimate, this many times beyond the budget.
HOPELESS = 4
# A number column with no more values than this may hold codes that a teacher's encoder knows.
FEW_VALUES = 64


@dataclass(frozen=True)
class Imported:
    """A model, its classes under the user's names, and the share of rows that may differ."""

    source: Source
    labels: Labelling
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise InputError(
                f"--tolerance is {self.tolerance!r}, but must be a share of the rows from 0 to "
                "below 1, such as 0.01"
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

    def self_labelled(self, rows: pd.DataFrame) -> Dataset:
        """The rows, with the model's own predictions for labels."""
        return Dataset(rows, self.predict(rows), self.labels.output)


def convert(
    model: Any,
    X: Any,
    *,
    tolerance: float = 0.0,
    max_gates: int | None = None,
    method: str = "auto",
    classes: Sequence[Any] = (),
    task: str | None = None,
    ranges: Mapping[str, tuple[int, int]] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Circuit:
    """The circuit for a trained model, or for the path of a saved one that is not a pickle.

    The rows `X` calibrate it, and need no labels. The circuit is as narrow as it can be while it
    differs from the model on at most the share `tolerance` of them. If it would exceed
    `max_gates` ANDs, or the model has parts that hdlgen can't convert, the model is distilled.
    The other arguments, and a method's `settings`, mean what the flags of `hdlgen build` do.
    """
    settings |= {"ranges": dict(ranges)} if ranges else {}
    options = BuildOptions(method=method, seed=seed, max_gates=max_gates, settings=settings)
    if isinstance(model, str | PathLike):
        model = load_model(Path(model))
    table = _table(X)
    source = open_model(model, table, task)
    imported = Imported(source, labelling(source, classes), tolerance)
    rows = plain_rows(in_order_of(table, source))
    learned = import_model(imported, imported.self_labelled(rows), options)
    for note in learned.notes:
        log.info("%s", note)
    return learned.circuit if max_gates is None else fit_budget(learned, options.max_gates).circuit


def _table(X: Any) -> pd.DataFrame:
    """With the user's own types, and with numbers for names if the columns have none."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X  # Arrow and Polars tables have names too.
    if isinstance(X, pd.DataFrame):
        features_from_array(X.isna())  # Only its shape and names: the model may not read it all.
        return X.reset_index(drop=True)
    X = X.detach().cpu().numpy() if hasattr(X, "detach") else X
    shape = getattr(X, "shape", ())[1:]
    table = features_from_array(X.reshape(len(X), -1) if len(shape) > 1 else X)
    table.attrs = {"sparse": issparse(X), "shape": shape}
    return table.set_axis(range(table.shape[1]), axis=1)


def in_order_of(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """The model's columns in the table's order, which is the order of the circuit's ports."""
    names = [str(name) for name in table.columns if str(name) in source.table]
    return source.table[names] if len(names) == source.table.shape[1] else source.table


def import_model(imported: Imported, training: Dataset, options: BuildOptions) -> Learned:
    """Convert the model if the options allow that, and otherwise distil it."""
    source = imported.source
    if options.method in PAPER_ROUTES:
        learned = _translated(imported, training, options)
    elif options.method != "auto":
        learned = _distilled(imported, training, options, f"--method {options.method} was given")
    elif options.max_gates is None:
        learned = _faithful(imported, training, options)
    else:
        learned = _within_budget(imported, training, options, options.max_gates)
    for warning in [*source.notes, *learned.circuit.encoding.input_warnings(training.features)]:
        log.warning("%s", warning)
    columns = list(source.table.columns)
    order = f"The model has no column names, so it reads, in order: {listed(columns, 40)}."
    notes = (*source.notes, *([] if source.named else [order]), *imported.labels.notes)
    details = {"distilled": False, "model_columns": columns, **learned.details}
    reference = Reference(source.name, imported.predict)
    return replace(learned, reference=reference, notes=(*learned.notes, *notes), details=details)


def _faithful(imported: Imported, training: Dataset, options: BuildOptions) -> Learned:
    if others := [name for name in options.settings if name != "ranges"]:
        raise InputError(
            f"--{others[0].replace('_', '-')} has no part in a faithful conversion; leave it out, "
            "or choose a --method that takes it"
        )
    labels, ranges = imported.labels, options.settings.get("ranges", {})
    circuit, notes, details = convert_faithfully(
        imported.source, training.features, labels.own, imported.tolerance, ranges, options.seed
    )
    return Learned(labels.applied(circuit), notes=notes, details=details)


def _within_budget(
    imported: Imported, training: Dataset, options: BuildOptions, max_gates: int
) -> Learned:
    reason = f"it is too large for {max_gates:,} ANDs"
    try:
        if imported.source.read().core.size <= HOPELESS * max_gates:
            learned = _faithful(imported, training, options)
            circuit = learned.circuit
            is_near = circuit.estimate_ands() <= HOPELESS * max_gates + 100
            if is_near and netlist_of(circuit).aig.ands <= max_gates:
                return learned
    except UnsupportedError as error:
        reason = f"hdlgen can't convert {error.part}"
    return _distilled(imported, training, options, reason)


def _distilled(
    imported: Imported, training: Dataset, options: BuildOptions, reason: str
) -> Learned:
    source, output = imported.source, imported.labels.output
    if not isinstance(output, ClassOutput) and options.method == "auto":
        raise InputError(
            f"{source.name} would have to be distilled, as {reason}, but the gate-priced learners "
            "need classes; raise --tolerance or --max-gates, or use --method tsetlin"
        )
    log.info("distilling %s, as %s", source.name, reason)
    # A method that takes no teacher learns from the model's answers in place of the labels.
    if not takes(options.method, "teacher"):
        training = replace(training, targets=imported.predict(training.features))
        if isinstance(output, ClassOutput) and len(set(training.targets)) < 2:
            raise InputError(
                f"{source.name} gives every calibration row the class "
                f"{output.names[training.targets[0]]!r}, so --method {options.method} has nothing "
                "to learn from; add rows of the other classes"
            )
    learned = learn(training, options, teacher=_Teacher(imported, training.features))
    note = f"Distilled {source.name}, as {reason}: the circuit imitates it and is not a copy."
    details = {**learned.details, "distilled": True}
    return replace(learned, notes=(note, *learned.notes), details=details)


class _Teacher:
    """From rows, made-up ones among them, to the probability of each of the output's classes."""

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


def _translated(imported: Imported, training: Dataset, options: BuildOptions) -> Learned:
    from hdlgen.learn.paper import ROUTES

    route = ROUTES[options.method]
    if others := [name for name in options.settings if name not in signature(route).parameters]:
        flag = {"ranges": "range"}.get(others[0], others[0].replace("_", "-"))
        raise InputError(f"--method {options.method} with --model does not take --{flag}")
    network = paper_network(imported.source, training.features, imported.labels.own)
    learned = route(network, training.features, seed=options.seed, **options.settings)
    return replace(learned, circuit=imported.labels.applied(learned.circuit))

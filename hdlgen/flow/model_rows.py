"""Read the tables that go with a model file. They need no labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from logging import LogRecord
from pathlib import Path

import numpy as np
import pandas as pd

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset, read_features, read_test
from hdlgen.flow.convert import Imported, in_order_of
from hdlgen.importers.features import TRUTHS
from hdlgen.importers.labels import labelling
from hdlgen.importers.libraries import open_model
from hdlgen.importers.tables import matched, plain_rows
from hdlgen.progress import log


def read_calibration(
    model: object, path: Path, options: TableOptions, tolerance: float
) -> tuple[Imported, Dataset]:
    """The model and its rows, labelled by the label column if one is named, or else by itself."""
    # How to read a label depends on the model, which can't be opened without the features.
    with _each_warning_once():
        table = _features(path, options)
        source = open_model(model, table, options.task)
        rows = plain_rows(in_order_of(table, source))
        if options.label is None:
            imported = Imported(source, labelling(source, options.classes), tolerance)
            return imported, imported.self_labelled(rows)
        task = "regression" if source.classes is None else "classification"
        data, _ = read_dataset(path, replace(options, task=task))
    found = data.output.classes if isinstance(data.output, ClassOutput) else ()
    labels = labelling(source, found if options.classes else (), found, options.label)
    targets = data.targets
    if isinstance(labels.output, ClassOutput):
        targets = np.array([labels.output.index(label) for label in found])[targets]
    data = Dataset(rows.loc[data.features.index], targets, labels.output, data.groups)
    return Imported(source, labels, tolerance), data


def read_model_test(
    imported: Imported, path: Path, like: Dataset, options: TableOptions
) -> Dataset:
    if options.label is not None:
        return read_test(path, like, options)
    table = matched(_features(path, options), list(like.features), None)
    return imported.self_labelled(plain_rows(table.set_axis(like.features.columns, axis=1)))


def _features(path: Path, options: TableOptions) -> pd.DataFrame:
    """A model saw a column of True and False as the numbers 1 and 0."""
    table = read_features(path, options)
    for name, column in table.select_dtypes(exclude="number").items():
        truths = column.str.lower().map(TRUTHS)
        if truths.count() == column.count():
            table[name] = truths.astype(float)
    return table


@contextmanager
def _each_warning_once() -> Iterator[None]:
    said: set[str] = set()

    def is_new(record: LogRecord) -> bool:
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)

"""Read the tables that go with a model file. They need no labels.

What is tidied or left out for a learner must reach a trained model as it was in training, so the
model chooses the columns, and the spelling of their categories.
"""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.columns import category_text
from hdlgen.data.cells import Cells
from hdlgen.data.dataset import Dataset
from hdlgen.data.features import image_of
from hdlgen.data.files import open_tables
from hdlgen.data.labels import known_labels, learn_labels
from hdlgen.data.matching import match_columns
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import Rows, read_features, read_test, row_groups
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed, unknown_name
from hdlgen.flow.importing import Imported, in_order_of
from hdlgen.flow.inputs import ModelFile
from hdlgen.importers.features import TRUTHS, CategoryFinder, cells_of
from hdlgen.importers.files import load_model, naming_version
from hdlgen.importers.labels import Labelling, labelling
from hdlgen.importers.libraries import open_model, wanted_by
from hdlgen.importers.model import Source, UnsupportedError
from hdlgen.importers.tables import matched, plain_rows

# pandas reads this word as a missing cell, so a model that lacks it as a category learned that.
PANDAS_MISSING = "None"


def read_calibration(
    file: ModelFile, path: Path, options: TableOptions
) -> tuple[Imported, Dataset, TableOptions, bool]:
    """The model and its rows, labelled by the label column if one is named, or else by itself.

    The options come back with any further words that stand for a missing cell. Last comes whether
    the file keeps test rows apart.
    """
    with naming_version(file.path):
        model = load_model(file.path, allow_pickle=file.allow_pickle)
        table, *tests = open_tables(path, options)
        has_test = any(test.label or options.label is None for test in tests)
        return *_calibration(model, file, path, table, options), has_test


def _calibration(
    model: object, file: ModelFile, path: Path, table: Table, options: TableOptions
) -> tuple[Imported, Dataset, TableOptions]:
    tolerance = file.tolerance
    table.require(options.label, options.group)
    features = _truths_as_numbers(read_features(path, _choosing(model, table, options)))
    source = open_model(model, _with_categories(features, file.categories), options.task)
    if words := _words(source):
        unknown = (name for name, known in words.items() if PANDAS_MISSING not in known)
        stated = {*options.missing}
        added = [each for name in unknown if (each := f"{name}={PANDAS_MISSING}") not in stated]
        options = replace(options, missing=(*options.missing, *added))
        for name, known in words.items():
            features[name] = Cells(table, name, options).categories(known)
        source = open_model(model, _with_categories(features, file.categories), options.task)
    rows = plain_rows(in_order_of(features, source))
    if options.label is None:
        imported = Imported(source, labelling(source, options.classes), tolerance)
        data = imported.self_labelled(rows)
    else:
        labels = _labelling(source, Cells(table, options.label, options))
        imported = Imported(source, labels, tolerance)
        data = Rows(rows, table, options.label, labels.output, options).labelled()
    groups = row_groups(table, options)
    kept = data.features.index.to_numpy()
    numbered = data.features.set_axis(table.row_numbers(kept))
    data = replace(data, features=numbered, image=image_of(table, numbered))
    return imported, data if groups is None else replace(data, groups=groups[kept]), options


def _with_categories(features: pd.DataFrame, stated: Sequence[str]) -> pd.DataFrame:
    """With a pandas Categorical for each `COLUMN=A,B,...`."""
    typed, done = features.copy(deep=False), set()
    for entry in stated:
        name, _, listing = entry.partition("=")
        names = [each.strip() for each in next(csv.reader([listing]), [])]
        if name not in features:
            raise unknown_name("column", name, features.columns)
        if not names or len(set(names)) < len(names) or name in done:
            raise InputError(f"--categories {entry} must list each category of one column once")
        cells = cells_of(features[name])
        places = CategoryFinder(names).find(cells)
        if len(others := pd.unique(cells[(places < 0) & ~pd.isna(cells)])):
            raise InputError(
                f"column {name!r} holds {listed(map(category_text, others), 5)}, which "
                "--categories lacks; add it, or give it to --missing if the model never saw it"
            )
        known = names if cells.dtype == object else pd.to_numeric(names, errors="coerce")
        typed[name] = pd.Categorical.from_codes(places, names if pd.isna(known).any() else known)
        done.add(name)
    return typed


def read_model_test(
    imported: Imported, path: Path, like: Dataset, options: TableOptions
) -> Dataset:
    if options.label is not None:
        return read_test(path, like, options)
    names = list(like.features)
    table = match_columns(open_tables(path, options, names)[-1], names, None)
    words, columns = _words(imported.source), {}
    for name, column in like.features.items():
        cells, is_numeric = Cells(table, name, options), pd.api.types.is_numeric_dtype(column)
        columns[name] = cells.numbers() if is_numeric else cells.categories(words.get(name, ()))
    return imported.self_labelled(plain_rows(pd.DataFrame(columns)))


def _choosing(model: object, table: Table, options: TableOptions) -> TableOptions:
    """Options that insist on the model's columns, even on an identifier or the group."""
    names, count = wanted_by(model)
    left_out = {options.label or table.label, *options.drop}
    offered = [name for name in options.features or table.columns if name not in left_out]
    if names is not None:
        if options.label in names:
            raise InputError(f"--label names {options.label!r}, but the model reads that column")
        offered = list(matched(pd.DataFrame(columns=offered), names, None))
    elif not (options.group and len(offered) == count):
        return options
    # As stated categories, spellings such as "a" and "A" stay apart.
    texts = (name for name in offered if not Cells(table, name, options).is_for_numbers())
    return replace(options, features=tuple(offered), categorical=(*options.categorical, *texts))


def _truths_as_numbers(features: pd.DataFrame) -> pd.DataFrame:
    """A model saw a column of True and False as the numbers 1 and 0."""
    for name, column in features.select_dtypes(exclude="number").items():
        truths = column.str.lower().map(TRUTHS)
        if truths.count() == column.count():
            features[name] = truths.astype(float)
    return features


def _words(source: Source) -> Mapping[str, Sequence[str]]:
    """The categories that the model knows as text, by column."""
    features = source.known
    with suppress(UnsupportedError):
        features = source.read().features
    return {
        feature.column: words
        for feature in features
        if (words := [item for item in feature.categories if isinstance(item, str) and item])
    }


def _labelling(source: Source, cells: Cells) -> Labelling:
    """The model's own classes if the label column spells those, and otherwise the column's."""
    options, own = cells.options, labelling(source, column=cells.name)
    if source.classes is not None and not options.classes:
        with suppress(InputError):
            known_labels(cells, own.output)
            return own
    task = "regression" if source.classes is None else "classification"
    _, output = learn_labels(Cells(cells.table, cells.name, replace(options, task=task)))
    found = output.classes if isinstance(output, ClassOutput) else ()
    return labelling(source, found if options.classes else (), found, cells.name)

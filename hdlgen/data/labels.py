"""From a label column to targets. A row with no label has the class -1, or the value NaN."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput, Output, ValueOutput
from hdlgen.circuit.columns import category_text
from hdlgen.circuit.outputs import Label
from hdlgen.data.cells import Cells, merge_spellings
from hdlgen.data.limits import MAX_CLASSES
from hdlgen.data.screening import warn_of_sentinels
from hdlgen.data.spelling import ANY_NUMBER, is_number
from hdlgen.errors import InputError, listed, option
from hdlgen.progress import log

# With more different labels than this, the column may not hold classes at all.
FEW_CLASSES = 20
RARE_CLASS = 5


def learn_labels(column: Cells) -> tuple[NDArray[Any], Output]:
    """The targets, and what they mean."""
    options, name = column.options, column.name
    if options.task == "regression":
        if options.classes:
            raise InputError("--classes has no meaning with --task regression; leave one out")
        return _values(column), ValueOutput(column=name)
    stated = options.classes or column.table.classes
    cells = _keeping_classes(column, stated).categories(stated)
    if cells.nunique() == 1:
        # `--missing 0` is meant for the features, not for one of the classes 0 and 1.
        cells = _keeping_classes(column, options.missing).categories(stated)
    if not stated:
        cells = merge_spellings(cells, name, "To keep them apart, list them all with --classes")
    counts = cells.value_counts()
    if options.task is None and not stated:
        _check_is_categorical(name, counts)
    names = stated or counts.index.tolist()
    classes = _as_numbers(names) or names
    ordered = bool(options.classes) or classes is not names
    output = ClassOutput(tuple(classes if stated else sorted(classes)), ordered, column=name)
    targets = known_labels(column, output, cells)
    check_classes(output, targets)
    _warn_of_rare_classes(output, targets)
    if not stated:
        warn_of_sentinels(cells.to_frame(name))
    return targets, output


def known_labels(column: Cells, output: Output, cells: pd.Series | None = None) -> NDArray[Any]:
    """The targets under classes that are already fixed."""
    if isinstance(output, ValueOutput):
        return column.numbers().astype(np.float64)
    if cells is None:
        cells = _keeping_classes(column, output.names).categories(output.names)
    positions, names = pd.factorize(cells)
    codes = {name: code for code, name in enumerate(output.names)}
    found = [codes.get(name, codes.get(_number_name(name), -2)) for name in names]
    targets = np.array([*found, -1], np.int64)[positions]
    if unknown := [name for name, code in zip(names, found, strict=True) if code == -2]:
        raise InputError(
            f"{column.table.place(int(np.argmax(targets == -2)))}: the label {column.name!r} "
            f"holds {listed(unknown, 5)}, but the classes are {listed(output.names)}; correct the "
            "label or --classes, or leave such rows out with "
            f"--missing {f'{column.name}={unknown[0]}'!r}"
        )
    return targets


def has_label(targets: NDArray[Any]) -> NDArray[np.bool_]:
    return ~np.isnan(targets) if targets.dtype.kind == "f" else targets >= 0


def check_classes(output: ClassOutput, targets: NDArray[Any]) -> None:
    label = f"the label {output.column!r}" if output.column else "the label"
    if len(output.classes) > MAX_CLASSES:
        raise InputError(
            f"{label} has {len(output.classes):,} classes, beyond the limit of {MAX_CLASSES:,}; "
            f"check the choice of {option('label')}, or use {option('task', 'regression')} if it "
            "is a quantity"
        )
    present = np.unique(targets[targets >= 0])
    if len(present) == 1:
        raise InputError(
            f"{label} has only one class, {output.names[present[0]]!r}; "
            f"a classifier needs rows of two or more, so check the choice of {option('label')}"
        )


def _keeping_classes(column: Cells, classes: Sequence[str]) -> Cells:
    """The column, in which only a `--missing` that names it can blank these values."""
    missing = tuple(value for value in column.options.missing if value not in classes)
    return Cells(column.table, column.name, replace(column.options, missing=missing))


def _values(column: Cells) -> NDArray[np.float64]:
    if not column.is_for_numbers() and len(words := column.categories().dropna().unique()):
        raise InputError(
            f"--task regression needs numbers, but the label {column.name!r} holds text such as "
            f"{listed(words[:3])}; check --label, or leave --task out"
        )
    values = column.numbers().astype(np.float64)
    warn_of_sentinels(pd.DataFrame({column.name: values}))
    return values


def _number_name(name: str) -> str:
    numbers = _as_numbers([name])
    return category_text(numbers[0]) if numbers else name


def _as_numbers(names: Sequence[str]) -> list[Label] | None:
    """The labels as numbers, if all are numbers and no two are the same one, as 01 and 1 are."""
    try:
        values = [float(name) for name in names if is_number(name)]
    except ValueError:
        return None
    if len(set(values)) < len(names) or not all(abs(value) < 2**53 for value in values):
        return None
    return [int(v) for v in values] if all(v.is_integer() for v in values) else list(values)


def _check_is_categorical(name: str, counts: pd.Series) -> None:
    if counts.empty:
        raise InputError(f"the label {name!r} is empty in every row; choose another with --label")
    numeric = counts.index[counts.index.str.fullmatch(ANY_NUMBER)]
    mostly_single = 2 * len(counts) > counts.sum()
    if 2 * len(numeric) > len(counts):
        values = pd.to_numeric(numeric, errors="coerce").to_numpy(np.float64)
        if (values % 1 != 0).any():
            continuous = len(values) > FEW_CLASSES // 2 or mostly_single
        else:
            numbered = values.min() in (0, 1) and np.ptp(values) < len(values)
            many = len(values) > (FEW_CLASSES // 2 if mostly_single else FEW_CLASSES)
            continuous = many and not (numbered and counts.min() >= RARE_CLASS)
        if continuous:
            raise InputError(
                f"the label {name!r} looks continuous, with {len(counts):,} different values; "
                "use --task regression to predict it, --task classification to take each value "
                "as a class, or --label to choose another column"
            )
    elif mostly_single and len(counts) > FEW_CLASSES:
        raise InputError(
            f"the label {name!r} has {len(counts):,} different values in {counts.sum():,} rows, "
            "so it doesn't look like classes; choose another column with --label, "
            "or insist with --task classification"
        )


def _warn_of_rare_classes(output: ClassOutput, targets: NDArray[Any]) -> None:
    counts = np.bincount(targets[targets >= 0], minlength=len(output.classes))
    rare = [name for name, n in zip(output.names, counts, strict=True) if n < RARE_CLASS]
    if rare and counts.sum() > 10 * RARE_CLASS:
        log.warning(
            "these classes have fewer than %d rows, too few to learn or score (check their "
            "spelling): %s",
            *(RARE_CLASS, listed(rare, 5)),
        )

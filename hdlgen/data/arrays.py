"""Tables that arrive from Python, as arrays or DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hdlgen.circuit import ClassOutput, ValueOutput
from hdlgen.circuit.columns import category_text
from hdlgen.data.dataset import Dataset
from hdlgen.data.labels import check_classes
from hdlgen.data.limits import check_shape
from hdlgen.data.npz import image_shape
from hdlgen.errors import InputError, listed

NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def features_from_array(X: Any) -> pd.DataFrame:
    """Columns of numbers or of text. Those of an array are named x0, x1 and so on.

    Images are flattened, and `attrs["image"]` keeps their shape.
    """
    frame = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else _frame(X)
    if frame.empty:
        raise InputError(f"X needs at least one row and one column, not the shape {frame.shape}")
    check_shape("X", *frame.shape)
    named = any(isinstance(name, str) for name in frame.columns)
    names = pd.Index([str(n) if named else f"x{at}" for at, n in enumerate(frame.columns)])
    if names.has_duplicates:
        raise InputError(f"X has several columns named {listed(names[names.duplicated()])}")
    columns = {
        name: _typed(name, cells) for name, (_, cells) in zip(names, frame.items(), strict=True)
    }
    features = pd.DataFrame(columns)
    features.attrs.update(frame.attrs)
    return features


def dataset_from_arrays(
    X: Any, y: Any, *, task: str = "classification", classes: Sequence[Any] | None = None
) -> Dataset:
    """Labels keep their own type, and are sorted unless `classes` orders them."""
    features = features_from_array(X)
    labels = np.asarray(y)
    if labels.shape not in ((len(features),), (len(features), 1)):
        raise InputError(f"y needs one label for each of {len(features)} rows, not {labels.shape}")
    labels = labels.ravel()
    if pd.isna(labels).any():
        raise InputError(f"y is NaN or None in {pd.isna(labels).sum()} rows; leave them out")
    name = getattr(y, "name", None)
    column, image = name if isinstance(name, str) else None, features.attrs.get("image")
    if task == "regression":
        values = pd.to_numeric(labels, errors="coerce").astype(np.float64)
        if len(unfit := labels[~np.isfinite(values)]):
            raise InputError(f"regression needs finite numbers, but y holds {listed(unfit, 3)}")
        return Dataset(features, values, ValueOutput(column=column), image=image)
    positions, distinct = pd.factorize(labels)
    found = [_plain(label) for label in distinct]
    numeric = not any(isinstance(label, str) for label in found)
    stated = None if classes is None else [_plain(label) for label in classes]
    order = stated or sorted(found, key=lambda label: label if numeric else str(label))
    output = ClassOutput(tuple(order), numeric or classes is not None, column=column)
    check_classes(output, np.zeros(0, np.int64))
    targets = np.array([output.index(label) for label in found], np.int64)[positions]
    check_classes(output, targets)
    return Dataset(features, targets, output, image=image)


def _frame(X: Any) -> pd.DataFrame:
    array = np.asarray(
        X.toarray() if hasattr(X, "toarray") else X, object if isinstance(X, list) else None
    )
    image = image_shape("X", array.shape)
    frame = pd.DataFrame(array.reshape(len(array), int(np.prod(array.shape[1:]))), copy=False)
    if image:
        frame.attrs["image"] = image
    return frame


def _typed(name: str, cells: pd.Series) -> Any:
    if cells.dtype.kind in "cmM":
        raise InputError(f"column {name!r} holds {cells.dtype}; turn it into real numbers first")
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        values = cells.to_numpy(np.uint8 if cells.dtype == bool else None)
    elif pd.api.types.infer_dtype(cells) in NUMBER_KINDS:
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        return cells.astype(object).map(category_text, na_action="ignore").astype("str")
    if np.isinf(values).any():
        raise InputError(f"column {name!r} holds infinity; use a finite number, or NaN for missing")
    return values


def _plain(label: Any) -> Any:
    """A label as one of the types that model.json can hold."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)

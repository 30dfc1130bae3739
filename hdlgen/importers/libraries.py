"""Hand a model to the importer of its library."""

import sys
from types import ModuleType
from typing import Any

import pandas as pd

from hdlgen.data.options import TASKS
from hdlgen.errors import InputError, unknown_name
from hdlgen.importers.model import Source
from hdlgen.importers.tables import Wanted


def open_model(model: Any, table: pd.DataFrame, task: str | None = None) -> Source:
    """Match a model with calibration rows. `task` settles what a bare network's output means.

    `table.attrs` may say how the user holds the rows: as a "sparse" matrix, or each in a "shape".
    """
    if task not in (None, *TASKS):
        raise unknown_name("task", task, TASKS)
    source: Source = _importer(model).source(model, table, task)
    if task not in (None, "regression" if source.classes is None else "classification"):
        predicts = "a value" if source.classes is None else "classes"
        raise InputError(
            f"the task is {task!r}, but {source.name} predicts {predicts}; leave it out"
        )
    if source.classes is not None and len(source.classes) < 2:
        raise InputError(f"{source.name} knows only one class; train it on two or more")
    return source


def wanted_by(model: Any) -> Wanted:
    """The columns that a model reads, for choosing them from a file before it is opened."""
    wanted: Wanted = _importer(model).wanted(model)
    return wanted


def _importer(model: Any) -> ModuleType:
    # Each importer loads only when its library is in use.
    if _is_a(model, "torch.nn", "Module"):
        from hdlgen.importers import pytorch

        return pytorch
    if _is_a(model, "onnx", "ModelProto"):
        from hdlgen.importers import onnx_model

        return onnx_model
    from hdlgen.importers import light_gbm, scikit, xg_boost

    if _is_a(model, "xgboost", "Booster"):
        return xg_boost
    if _is_a(model, "lightgbm", "Booster"):
        return light_gbm
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return scikit
    raise InputError(
        f"a {type(model).__name__} is not a trained model; give one from scikit-learn, XGBoost, "
        "LightGBM, PyTorch or ONNX, or any object with predict_proba"
    )


def _is_a(model: Any, module: str, kind: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), kind, ()))

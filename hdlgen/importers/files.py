"""Open a saved model. Nothing is unpickled unless the user says so: a pickle can run any code."""

import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import sklearn
from packaging.version import Version
from sklearn.exceptions import InconsistentVersionWarning

from hdlgen.errors import HdlgenError, InputError
from hdlgen.importers.skops_files import load_skops
from hdlgen.importers.xg_boost import RECENT
from hdlgen.progress import log
from hdlgen.tools.finding import import_extra

MOST_SEARCHED_BYTES = 1 << 28
# How the boosters' files start, and the suffix that each then counts as having.
_MARKS = {
    rb"(\xef\xbb\xbf)?tree\r?\nversion=": ".txt",
    rb'\{\s*"name"\s*:\s*"tree"': "dump",
    rb'\{(\s*"|L\0{7}\x07)learner': ".json",
}


def load_model(path: Path, *, allow_pickle: bool = False) -> Any:
    """The model in a file, whose kind its first bytes or else its suffix tell."""
    if not path.is_file():
        raise InputError(f"there is no model file {str(path)!r}")
    with path.open("rb") as file:
        start = file.read(64)
    marked = (suffix for mark, suffix in _MARKS.items() if re.match(mark, start))
    suffix = next(marked, path.suffix.lower())
    if suffix == "dump":
        raise InputError(
            f"{str(path)!r} is LightGBM's dump_model, which LightGBM can't load; use save_model"
        )
    if suffix in _PICKLES and not allow_pickle:
        raise InputError(
            f"{str(path)!r} is a pickle, and loading one runs whatever code it holds; if you "
            "trust it, give --allow-pickle, or else save the model with skops or as ONNX"
        )
    if suffix not in _FORMATS | _PICKLES:
        raise InputError(
            f"{str(path)!r} is no XGBoost or LightGBM model, and has no suffix that names another "
            "format; use .skops, .onnx or, with --allow-pickle, .pkl, .joblib or .pt"
        )
    kind, load = (_FORMATS | _PICKLES)[suffix]
    try:
        return load(path, allow_pickle) if load is load_skops else load(path)
    except HdlgenError:
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"can't read {str(path)!r} as {kind} ({type(error).__name__}: {reason}); "
            "check its suffix, or save the model again"
        ) from None


@contextmanager
def naming_version(path: Path) -> Iterator[None]:
    """While a file's model is opened, name the scikit-learn that saved it, if that is another.

    A model of another version may fail as it loads, or only when it is run or read.
    """
    saved = _saved_version(path) if path.is_file() else None
    if saved is None or Version(saved).release[:2] == Version(sklearn.__version__).release[:2]:
        yield
        return
    versions = f"{str(path)!r} was saved by scikit-learn {saved}, but this is {sklearn.__version__}"
    remedy = f"{versions}: if that is the cause, train it again, or export it to ONNX there"
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            yield
    except HdlgenError as error:
        if not isinstance(error, InputError) or error.__context__ is None:
            raise  # No library has failed.
        raise InputError(f"{error}. {remedy}") from None
    except Exception as error:  # Its objects can lack any attribute.
        raise InputError(f"can't read the model ({error!r}). {remedy}") from None
    log.warning("%s; the circuit follows what it predicts here, which may differ", versions)


def _saved_version(path: Path) -> str | None:
    """From the bytes, as a file that fails to load can't say."""
    data = path.read_bytes() if path.suffix.lower() in (*_PICKLES, ".skops") else b""
    with suppress(zlib.error, zipfile.BadZipFile, KeyError):
        if path.suffix.lower() == ".skops":
            data = zipfile.ZipFile(io.BytesIO(data)).read("schema.json")
        else:
            data = zlib.decompressobj(wbits=47).decompress(data, MOST_SEARCHED_BYTES)
    found = re.search(rb"(?s)_sklearn_version.{1,400}?([0-9]\.[0-9]+\.[0-9]+)", data)
    return found[1].decode() if found else None


def _onnx(path: Path) -> Any:
    return import_extra("onnx", "onnx").load(path, format="protobuf")


def _xgboost(path: Path) -> Any:
    """As the class that saved it, because only the scikit-learn classes stop at the best round."""
    xgboost = import_extra("xgboost", "xgboost")
    data = bytearray(path.read_bytes())  # Given a path, it would go by the suffix.
    model = booster = xgboost.Booster(model_file=data)
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind in ("classifier", "regressor"):
        model = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
        model.load_model(data)
        booster = model.get_booster()
    if re.search(rb'"cats"\s*:|L\0{7}\x04cats\{', data):
        booster.set_attr(**{RECENT: "1"})
    return model


def _lightgbm(path: Path) -> Any:
    """As text: LightGBM ends the process at Windows line ends, and at a file that is cut short."""
    lightgbm, text = import_extra("lightgbm", "lightgbm"), path.read_text("utf-8-sig")
    if "\nend of trees" not in text:
        raise ValueError("it has no line 'end of trees'")
    return lightgbm.Booster(model_str=text)


def _torch(path: Path) -> Any:
    import torch

    module = torch.load(path, map_location="cpu", weights_only=False)
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{str(path)!r} holds weights, but not the network that they belong to; export the "
            "module to ONNX, or load it in Python and call hdlgen.convert"
        )
    return module


_Formats = dict[str, tuple[str, Callable[..., Any]]]
_FORMATS: _Formats = {
    ".skops": ("a skops file", load_skops),
    ".onnx": ("an ONNX model", _onnx),
    **dict.fromkeys([".json", ".ubj"], ("an XGBoost model", _xgboost)),
    **dict.fromkeys([".txt", ".lgb"], ("a LightGBM model", _lightgbm)),
}
_PICKLES: _Formats = {
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], ("a pickle", joblib.load)),
    **dict.fromkeys([".pt", ".pth"], ("a PyTorch module", _torch)),
}

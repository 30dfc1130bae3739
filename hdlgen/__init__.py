"""Turn a table or a trained model into a tiny, proved logic circuit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdlgen.errors import CheckError, HdlgenError, InputError, ToolError, UndecidedError

# For type checkers, and for an editor's or a notebook's completion.
if TYPE_CHECKING:
    from hdlgen.analysis.evaluating import evaluate as evaluate
    from hdlgen.analysis.explaining import explain as explain
    from hdlgen.analysis.reporting import write_report as write_report
    from hdlgen.analysis.verifying import verify as verify

# Loaded on use, so that `hdlgen --help` never waits for scikit-learn or Amaranth.
_HOMES = {
    "Circuit": "hdlgen.circuit",
    "CircuitClassifier": "hdlgen.estimators.classifier",
    "Core": "hdlgen.gateware",
    "SignalClassifier": "hdlgen.estimators.signal",
    "SignalStream": "hdlgen.gateware.signal_stream",
    "StreamCore": "hdlgen.synth.streaming",
    "TsetlinClassifier": "hdlgen.estimators.tsetlin",
    "TsetlinRegressor": "hdlgen.estimators.tsetlin",
    "convert": "hdlgen.flow.convert",
    "evaluate": "hdlgen.analysis.evaluating",
    "explain": "hdlgen.analysis.explaining",
    "export": "hdlgen.artifacts.export",
    "load": "hdlgen.artifacts.folder",
    "verify": "hdlgen.analysis.verifying",
    "write_report": "hdlgen.analysis.reporting",
}

__all__ = ["CheckError", "HdlgenError", "InputError", "ToolError", "UndecidedError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hdlgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

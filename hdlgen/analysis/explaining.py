"""`hdlgen.explain`."""

from typing import Any

from hdlgen.analysis.opening import Opened
from hdlgen.analysis.signals import feature_row, with_meanings
from hdlgen.analysis.tables import GivenRows
from hdlgen.formal import explain as formal
from hdlgen.formal.explain import Explanation
from hdlgen.formal.limits import SECONDS, require_seconds


def explain(circuit: Any, row: Any, *, seconds: float = SECONDS) -> Explanation:
    """Why the circuit's AIG gives a row its decision, and the nearest change that alters it.

    `circuit` is a `Circuit`, a fitted estimator or a build folder. `row` is a dict, a Series or a
    table with one row, or its cells in the order of the columns. `seconds` limits the solver.
    For a signal it is one window's (samples, channels), or its features by name.
    """
    require_seconds(seconds)
    opened = Opened(circuit)
    is_signal = opened.circuit.front_end is not None
    row = feature_row(opened.circuit, row) if is_signal else row
    found = formal.explain(opened.design, GivenRows.one(opened.circuit, row).features, 0, seconds)
    return with_meanings(opened.circuit, found) if is_signal else found

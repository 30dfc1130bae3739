"""A circuit that gives every row one answer: refused if a constraint did it, or else warned of."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.circuit.columns import category_text
from hdlgen.circuit.points import cutoff, is_score, possible_totals
from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError, option
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.progress import log
from hdlgen.search.budget import fit_budget

if TYPE_CHECKING:
    from hdlgen.flow.pipeline import Found

Search = Callable[[Inputs, BuildOptions], "Found"]

# Each constraint, with its value when it is not given. A budget comes last, as any may use it up.
CONSTRAINTS: dict[str, Any] = {
    "rules": (),
    "min_recall": {},
    "monotone": (),
    "ranges": {},
    "max_cost": None,
    "max_tests": None,
    "max_gates": None,
    "max_luts": None,
}
FIRST_ROWS = 1_000


class ConstantError(InputError):
    """The user's constraints leave only a constant."""


def check_not_constant(
    circuit: Circuit, inputs: Inputs, options: BuildOptions, search: Search
) -> None:
    """The constraint to blame is one without which the same search finds more than a constant."""
    if inputs.model and inputs.model.is_constant_on(inputs.training.features):
        log.warning(
            "%s itself gives a constant answer on the calibration rows; check that their columns "
            "are in the order and on the scale that it was trained with",
            inputs.model.source.name,
        )
        return
    if circuit.front_end:
        return
    if not _is_constant(circuit, inputs.training):
        _warn_of_idle_points(circuit)
        return
    given = [
        name for name, unset in CONSTRAINTS.items() if _value(options, name) not in (unset, None)
    ]
    # Some circuit fits any budget, so that a grid of budgets may start from nothing.
    is_budget = given in (["max_gates"], ["max_luts"])
    for names in () if is_budget else _suspects(given):
        dropped = " and ".join(map(option, names))
        log.info("the circuit is a constant; trying without %s, to find the cause", dropped)
        if _frees(inputs, options, names, search):
            (answer,) = circuit.predict(inputs.training.features[:1])
            others = ", ".join(option(name) for name in given if name not in names)
            raise ConstantError(
                f"with {dropped}, the only circuit found is a constant, which answers "
                f"{category_text(answer)!r} for every row, so nothing was written. "
                f"Relax {dropped}"
                + f", or one of the other constraints ({others})" * bool(others)
                + f". A larger {option('max_conditions')} may meet the floor"
                * (is_score(circuit) and "min_recall" in names)
            )
    remedy = f"a finer {option('quant')}" if options.chosen.takes("quant") else "other columns"
    log.warning(
        "the circuit has collapsed to a constant: it gives every row the same answer. "
        "Try %s or another method",
        f"a larger {option(given[0])}, {remedy}" if is_budget else remedy,
    )


def _warn_of_idle_points(circuit: Circuit) -> None:
    """Rules keep the circuit from being a constant, even if its cut-off lies beyond every total."""
    if is_score(circuit):
        totals, needed = possible_totals(circuit), cutoff(circuit)[0]
        if not totals[0] < needed <= totals[-1]:
            log.warning(
                "every total is on one side of the cut-off, so the points give a risk but only %s "
                "changes the answer",
                option("rules"),
            )


def _is_constant(circuit: Circuit, data: Dataset) -> bool:
    parts = (circuit.encode_read(rows) for rows in (data.features[:FIRST_ROWS], data.features))
    return all(len(np.unique(circuit.evaluate(codes))) == 1 for codes in parts)


def _value(options: BuildOptions, name: str) -> Any:
    return getattr(options, name, getattr(options.settings, name, None))


def _suspects(given: list[str]) -> Iterator[list[str]]:
    yield from ([name] for name in given)
    if len(given) > 1:
        yield given


def _frees(inputs: Inputs, options: BuildOptions, names: list[str], search: Search) -> bool:
    shared = {name: CONSTRAINTS[name] for name in names if hasattr(options, name)}
    own = {name: CONSTRAINTS[name] for name in names if name not in shared}
    shared |= {"confidence": None} if "min_recall" in names else {}
    relaxed = replace(options, settings=replace(options.settings, **own), **shared)
    with suppress(InputError):
        found, budget = search(inputs, relaxed), options.budget
        if relaxed.budget.gates is not None:
            circuit = fit_budget(found.learned, relaxed.budget, found.constrain).circuit
            return not _is_constant(circuit, inputs.training)
        circuit = found.constrain(found.learned.circuit)
        # A circuit that the budget has room for differs only by the luck of the search.
        is_luck = len(names) == 1 and circuit.cost(budget.costs) <= (budget.gates or -1)
        return not (is_luck or _is_constant(circuit, inputs.training))
    return False

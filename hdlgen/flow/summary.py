"""What a build measures. Every figure for the circuit comes from simulating its hardware."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hdlgen.artifacts.export import size_summary
from hdlgen.circuit import ClassOutput
from hdlgen.circuit.points import SCORE, is_score, score_summary
from hdlgen.circuit.scorecards import scorecard
from hdlgen.data.dataset import Dataset
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.api import Learned, Reference
from hdlgen.report.performance import performance
from hdlgen.report.risks import measure
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner, Runner, unread_columns

UNLABELLED = (
    "No --label was given, so the model's own predictions stand for the labels, "
    "and the scores below measure agreement with it."
)


def summarise(
    netlist: Netlist, runner: Runner, learned: Learned, inputs: Inputs, options: BuildOptions
) -> dict[str, Any]:
    circuit, scored = netlist.circuit, inputs.scored
    codes = runner.on_rows(scored.features)
    answers = circuit.output.as_targets(codes)
    outputs = {circuit.output.port: codes}
    if is_score(circuit) and isinstance(runner, AigRunner):
        outputs = runner.outputs(circuit.encoding.encode(scored.features))
    summary = build_facts(netlist, inputs, options) | {"circuit": measure(circuit, scored, outputs)}
    summary |= float_summary(learned.reference, scored, answers)
    summary["unread_columns"] = unread_columns(circuit, netlist.aig if options.unrolls else None)
    summary["scorecard"] = scorecard(circuit) if circuit.method in ("rules", SCORE) else []
    summary |= score_summary(circuit) if is_score(circuit) else {}
    is_unlabelled = inputs.model and inputs.reading and inputs.reading.label is None
    notes = [*learned.notes, *[UNLABELLED] * bool(is_unlabelled)]
    return summary | {"notes": notes, **learned.details}


def float_summary(model: Reference | None, scored: Dataset, answers: ArrayLike) -> dict[str, Any]:
    """The float model's scores, and how often the circuit's answers are its classes."""
    if model is None:
        return {}
    expected = model.predict(scored.features)
    floats = performance(scored.targets, expected, scored.output, scored.groups)
    summary: dict[str, Any] = {"float": {"model": model.name, **floats}}
    if isinstance(scored.output, ClassOutput):
        summary["agreement"] = float(np.mean(expected == answers))
    return summary


def build_facts(netlist: Netlist, inputs: Inputs, options: BuildOptions) -> dict[str, Any]:
    """The size, and what the build was given."""
    return size_summary(netlist, options.unrolls) | {
        "seed": options.seed,
        "max_gates": options.max_gates,
        **({"max_luts": options.max_luts} if options.device_lut_inputs else {}),
        "training_rows": len(inputs.training),
        "scored_on": "training rows" if inputs.holdout is None else "holdout",
    }

"""What a build measures. Every figure for the circuit comes from simulating its hardware."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.artifacts.export import size_summary
from hdlgen.circuit import ClassOutput
from hdlgen.circuit.points import SCORE, is_score, score_summary
from hdlgen.circuit.scorecards import scorecard
from hdlgen.data.dataset import Dataset
from hdlgen.errors import option
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.api import Learned
from hdlgen.progress import log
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
    circuit, training, scored = netlist.circuit, inputs.training, inputs.scored
    codes = runner.on_rows(scored.features)
    _warn_if_constant(runner, codes, training, options)
    answers = circuit.output.as_targets(codes)
    outputs = {circuit.output.port: codes}
    if is_score(circuit) and isinstance(runner, AigRunner):
        outputs = runner.outputs(circuit.encoding.encode(scored.features))
    summary = build_facts(netlist, inputs, options) | {"circuit": measure(circuit, scored, outputs)}
    if learned.reference:
        expected = learned.reference.predict(scored.features)
        floats = performance(scored.targets, expected, scored.output, scored.groups)
        summary["float"] = {"model": learned.reference.name, **floats}
        if isinstance(circuit.output, ClassOutput):
            summary["agreement"] = float(np.mean(expected == answers))
    summary["unread_columns"] = unread_columns(circuit, netlist.aig if options.unrolls else None)
    summary["scorecard"] = scorecard(circuit) if circuit.method in ("rules", SCORE) else []
    summary |= score_summary(circuit) if is_score(circuit) else {}
    is_unlabelled = inputs.model and inputs.reading and inputs.reading.label is None
    notes = [*learned.notes, *[UNLABELLED] * bool(is_unlabelled)]
    return summary | {"notes": notes, **learned.details}


def build_facts(netlist: Netlist, inputs: Inputs, options: BuildOptions) -> dict[str, Any]:
    """The size, and what the build was given."""
    return size_summary(netlist, options.unrolls) | {
        "seed": options.seed,
        "max_gates": options.max_gates,
        **({"max_luts": options.max_luts} if options.device_lut_inputs else {}),
        "training_rows": len(inputs.training),
        "scored_on": "training rows" if inputs.holdout is None else "holdout",
    }


def _warn_if_constant(
    runner: Runner, answers: NDArray[Any], training: Dataset, options: BuildOptions
) -> None:
    if len({*answers}) == 1 and len({*answers, *runner.on_rows(training.features)}) == 1:
        log.warning(
            "the circuit has collapsed to a constant: it gives every row the same answer. "
            "Try %s or another method",
            f"a finer {option('quant')}" if options.chosen.takes("quant") else "a larger budget",
        )

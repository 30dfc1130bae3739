"""Where a signal's way through the pipeline differs from a table's."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from hdlgen.circuit import Circuit, NumberColumn
from hdlgen.circuit.phrases import number_text
from hdlgen.data.dataset import Dataset
from hdlgen.data.signals import Events, Signal, Windows
from hdlgen.errors import InputError, option
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.summary import build_facts, float_summary
from hdlgen.learn.api import Learned
from hdlgen.progress import log
from hdlgen.report.detection import SignalScores
from hdlgen.report.signals import typical_windows
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.playing import Playback

POOR_DETECTION = 0.75


def options_for(training: Dataset, options: BuildOptions) -> BuildOptions:
    """Refuse what does not go with these rows. A signal's ranges were applied as it was read."""
    is_signal, method = isinstance(training, Signal), option("method", options.method)
    if not is_signal:
        return options
    if options.method != "signal":
        raise InputError(f"{method} learns from a table's rows; leave it out for a signal")
    for name in ("monotone", "min_recall", "cost", "cross_validate"):
        if getattr(options, name):
            raise InputError(f"{option(name)} is only for tables; leave it out for a signal")
    if "folded" in options.targets:
        raise InputError(
            "a signal circuit is clocked already, so it has no folded form; to fold a trained "
            "model, give its windows as an .npz file, without --signal"
        )
    return replace(options, ranges={})


def remember_recording(circuit: Circuit, data: Signal) -> Circuit:
    """The circuit, with the recording's rate and layout saved in its front end."""
    front_end = circuit.require_front_end()
    pretrigger = data.pretrigger if isinstance(data, Events) else 0
    changes = {"rate": data.rate, "layout": data.layout, "pretrigger": pretrigger}
    return circuit.replace(front_end=msgspec.structs.replace(front_end, **changes))


def playbacks(parts: Iterable[Dataset | None]) -> list[Playback]:
    """Every sample of these parts, for checking the AIG against the IR."""
    return [
        Playback(part.samples, part.runs)
        if isinstance(part, Events)
        else Playback.of_windows(part.samples)
        for part in parts
        if isinstance(part, Signal)
    ]


def summarise_signal(
    netlist: Netlist, learned: Learned, inputs: Inputs, options: BuildOptions
) -> dict[str, Any]:
    """The scores of the clocked AIG, and what it measures."""
    training, scored = inputs.training, inputs.scored
    assert isinstance(training, Windows | Events) and isinstance(scored, Windows | Events)
    circuit, aig = netlist.circuit, netlist.aig
    scores, front_end = SignalScores(circuit, aig, scored), circuit.require_front_end()
    overall = scores.overall()
    if isinstance(scored, Events) and (
        min(overall["sensitivity"], overall["precision"] or 0) < POOR_DETECTION
    ):
        log.warning(
            "the trigger misses many events, or fires between them. It can't fire before an event "
            "shows in a channel, so mark each where it first stands out, or a little later"
        )
    elif len(set(scores.answers)) == 1 < len(set(scored.targets)):
        remedy = "; try a larger budget" * (options.budget.most is not None or not inputs.model)
        log.warning("the circuit gives every window the same answer%s", remedy)
    is_named = isinstance(scored, Windows) or scored.layout.group
    if inputs.holdout and is_named and scored.groups is not None and np.ptp(scored.groups) == 0:
        log.warning("the holdout is one group, so its intervals don't show how groups differ")
    read = {aig.input_names[at].partition("[")[0] for at in aig.read_inputs}
    channels = zip(front_end.channels.columns, front_end.channels.ports, strict=True)
    facts = build_facts(netlist, inputs, options)
    facts |= float_summary(learned.reference, scored, scores.answers)
    return facts | {
        "circuit": overall,
        "window": scored.window,
        "rate": scored.rate,
        "features": feature_list(circuit),
        "unread_columns": [column.name for column, port in channels if port.name not in read],
        "typical_windows": typical_windows(circuit, training),
        "notes": list(learned.notes),
        **learned.details,
    }


def feature_list(circuit: Circuit) -> list[dict[str, str]]:
    """Each feature's name, what it measures, and the values that the classifier tells apart."""
    found = []
    for column, feature in zip(
        circuit.encoding.columns, circuit.require_front_end().features, strict=True
    ):
        assert isinstance(column, NumberColumn)
        low, high, step = map(number_text, (*map(column.value, column.domain), column.step))
        values = f"{low} to {high}" + f" in steps of {step}" * (column.step != 1)
        found.append({"name": column.name, "meaning": feature.meaning, "values": values})
    return found

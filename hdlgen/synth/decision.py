"""A signal circuit's classifier as an AIG of its own, for the solvers, which know no time."""

from dataclasses import replace

from hdlgen.circuit import Circuit, Port
from hdlgen.errors import CheckError, UndecidedError
from hdlgen.gateware.signal import FeatureExtractor
from hdlgen.logic.aig import Aig
from hdlgen.logic.building import AigBuilder
from hdlgen.synth.abc import equivalent
from hdlgen.synth.clocked import clocked_verilog_to_aig
from hdlgen.synth.lowering import to_rtlil, to_verilog
from hdlgen.synth.netlist import ELABORATING, netlist_of
from hdlgen.synth.playing import signal_ports


def classifier_aig(circuit: Circuit, clocked: Aig, seconds: float) -> Aig:
    """The AIG from the features to the outputs, once `clocked` is proved to decide by it."""
    classifier = netlist_of(circuit.classifier).aig
    proved = equivalent(_behind_front_end(circuit, classifier), clocked, seconds)
    if proved is None:
        raise UndecidedError(f"the AIG was not proved to decide by its features in {seconds:g} s")
    if not proved:
        raise CheckError("the AIG does not decide by its model's features; export it again")
    return classifier


def _behind_front_end(circuit: Circuit, classifier: Aig) -> Aig:
    front_end, (inputs, outputs) = circuit.require_front_end(), signal_ports(circuit)
    samples = [Port(f"i{at}", port.domain) for at, port in enumerate(inputs[:-1])]
    features = [Port(f"o{at}", span) for at, span in enumerate(front_end.feature_ranges)]
    with ELABORATING:
        design = to_rtlil(FeatureExtractor(front_end))
    front = clocked_verilog_to_aig(
        to_verilog(design, {}, clocked=True),
        [*samples, inputs[-1]],
        [*features, *outputs[len(circuit.outputs) :]],
    )
    logic, bits = AigBuilder(), len(classifier.input_names)
    measured = logic.insert(front, [logic.new_input() for _ in front.input_names])
    whole = logic.finish([*logic.insert(classifier, measured[:bits]), *measured[bits:]])
    return replace(whole, starts=front.starts)

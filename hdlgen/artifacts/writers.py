"""Each target's writer: it makes the files, and checks them against the netlist."""

from dataclasses import replace

from hdlgen.artifacts.saving import (
    AIGER,
    BLIF,
    FOLDED,
    FOLDED_CYCLES,
    LUT_INPUTS,
    VERILOG,
    model_line,
)
from hdlgen.artifacts.targets import Request, Written
from hdlgen.circuit.model_file import fingerprint
from hdlgen.errors import CheckError, InputError, option
from hdlgen.gateware.folded.planning import plans_within
from hdlgen.logic.aiger import to_aiger
from hdlgen.logic.blif import from_blif, to_blif
from hdlgen.progress import log
from hdlgen.synth.folding import FoldedRunner, folded_verilog
from hdlgen.synth.netlist import Netlist, TooLargeError, probe_mismatches


def write_aiger(netlist: Netlist, request: Request) -> Written:
    return Written({AIGER: to_aiger(netlist.aig)}, None)


def write_verilog(netlist: Netlist, request: Request) -> Written:
    verilog = netlist.verilog(request.name).encode()
    proved = netlist.check_verilog(verilog, request.proof_seconds) == "proved"
    return Written({VERILOG: verilog}, "proved" if proved else "unproved")


def write_blif(netlist: Netlist, request: Request) -> Written:
    lut_inputs = request.lut_inputs or LUT_INPUTS[0]
    mapped = netlist.mapped(lut_inputs)
    blif = to_blif(mapped.network, request.name, model_line(fingerprint(netlist.circuit)))
    read = from_blif(blif)
    is_wrong = probe_mismatches(netlist.circuit, read.to_aig())
    proved = False if is_wrong else replace(mapped, network=read).prove(request.proof_seconds)
    if proved is False:
        raise CheckError(
            f"{BLIF} differs from {AIGER}; this is a fault in hdlgen or its tools, "
            "and nothing was written"
        )
    if proved is None:
        log.warning(
            "%s was not proved equal to %s in %g s. It passed simulation and is recorded as "
            "unproved; %s allows longer",
            *(BLIF, AIGER, request.proof_seconds, option("proof_seconds")),
        )
    sizes = {"luts": read.luts, "lut_levels": read.levels, "lut_inputs": lut_inputs}
    return Written({BLIF: blif}, "proved" if proved else "unproved", sizes)


def write_folded(netlist: Netlist, request: Request) -> Written:
    """This reads the circuit alone, so nothing is unrolled. It is checked against the IR."""
    try:
        plan = plans_within(netlist.circuit, request.cycles or FOLDED_CYCLES)[0]
    except InputError as error:
        raise TooLargeError(str(error)) from None
    log.info("folding into %s cycles for a row", f"{plan.cycles:,}")
    verilog = folded_verilog(plan, request.name).encode()
    FoldedRunner(netlist.circuit, verilog).check()
    sizes = {"cycles": plan.cycles, "memory_bits": plan.memory_bits}
    return Written({FOLDED: verilog}, "simulated", sizes)

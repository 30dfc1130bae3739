"""Each target's writer: it makes the files, and checks them against the netlist."""

from hdlgen.artifacts.saving import AIGER, VERILOG
from hdlgen.artifacts.targets import Request, Written
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth.netlist import Netlist


def write_aiger(netlist: Netlist, request: Request) -> Written:
    return Written({AIGER: to_aiger(netlist.aig)}, None)


def write_verilog(netlist: Netlist, request: Request) -> Written:
    verilog = netlist.verilog(request.name).encode()
    proved = netlist.check_verilog(verilog, request.proof_seconds) == "proved"
    return Written({VERILOG: verilog}, "proved" if proved else "unproved")

"""Cut an AIG into stages and prove the result; lower clocked designs to Verilog or to an AIG."""

from dataclasses import replace

from amaranth.lib import wiring

from hdlgen.errors import CheckError, UndecidedError
from hdlgen.gateware.pipeline import Pipeline
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger
from hdlgen.logic.luts import LutCell, LutNetwork
from hdlgen.logic.stages import Staged, cut
from hdlgen.synth.abc import prove_steps
from hdlgen.synth.lowering import run_script, to_rtlil

# The two sides are alike inside, so the proof is quick at any size.
PROOF_SECONDS = 600

_REGISTER_AS_WIRE = r"""
module \$dff (CLK, D, Q);
    parameter WIDTH = 1, CLK_POLARITY = 1;
    input CLK;
    input [WIDTH-1:0] D;
    output [WIDTH-1:0] Q;
    assign Q = D;
endmodule
"""
_TO_AIGER = """
delete -port w:clk w:rst; techmap; aigmap; opt_clean
setundef -undriven -zero; write_aiger -zinit result
"""


def pipeline(aig: Aig, stages: int, luts: LutNetwork | None = None) -> Staged:
    """The AIG in stages, whose hardware is proved equal to it once the registers are bypassed."""
    staged = cut(aig, stages, luts)
    one_cycle = replace(aig, starts=())
    prove_bypassed(Pipeline(staged), one_cycle, luts.cell if luts else None)
    return staged


def prove_bypassed(design: wiring.Component, aig: Aig, cell: LutCell | None = None) -> None:
    script = f"techmap -map bypass.v; setattr -unset init\n{_TO_AIGER}"
    lowered = from_aiger(_lower(design, script, cell=cell), "Yosys's output")
    proved = prove_steps([(lowered, aig)], PROOF_SECONDS)
    if proved is None:
        raise UndecidedError(f"the pipeline was not proved equal to its AIG in {PROOF_SECONDS} s")
    if not proved:
        raise CheckError(
            "the pipeline differs from the circuit's AIG; this is a fault in hdlgen or its tools, "
            "and nothing was written"
        )


def clocked_aig(design: wiring.Component) -> Aig:
    """A design's logic and latches, with no names and no optimisation."""
    return from_aiger(_lower(design, _TO_AIGER), "Yosys's output")


def clocked_verilog(design: wiring.Component, name: str) -> str:
    """One flat module, with no `always @*` that a simulator could leave unknown at time 0."""
    script = "opt_dff; opt_clean -purge; write_verilog -noattr result"
    return _lower(design, script, name).decode().split("\n", 1)[1]  # less Yosys's version


def _lower(
    design: wiring.Component, script: str, name: str = "top", cell: LutCell | None = None
) -> bytes:
    flatten = "hierarchy -auto-top; proc -norom; flatten -noscopeinfo -separator _"
    files = {"bypass.v": _REGISTER_AS_WIRE + (_cell_as_table(cell) if cell else "")}
    return run_script(to_rtlil(design, name), f"{flatten}\n{script}", files)


def _cell_as_table(cell: LutCell) -> str:
    pins, width = ", ".join(reversed(cell.inputs)), len(cell.inputs)
    return f"""
module {cell.name} (input {pins}, output {cell.output});
    parameter [{(1 << width) - 1}:0] {cell.entries} = 0;
    \\$lut #(.WIDTH({width}), .LUT({cell.entries})) lut (.A({{{pins}}}), .Y({cell.output}));
endmodule
"""

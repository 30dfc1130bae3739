"""From an Amaranth design, through Yosys, to Verilog or to a plain AIG."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from amaranth.back import rtlil
from amaranth.lib import wiring

from hdlgen.circuit import Port
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.layout import lay_out
from hdlgen.synth.ports import symbols
from hdlgen.tools.running import scratch_folder
from hdlgen.tools.yosys import run_yosys

# Mapping only the arithmetic is far faster than `techmap; aigmap`, and gives fewer ANDs.
_TO_AIGER = """
hierarchy -auto-top; proc; flatten; opt_expr; opt_clean; wreduce; opt_merge
alumacc t:$add t:$sub t:$mul t:$neg; opt_clean; maccmap
techmap -map look_up.v t:$shift t:$shr
techmap t:$alu t:$neg t:$add t:$sub t:$pmux t:$shift t:$shr; opt_clean
splitnets -ports; write_aiger2 -strash result
"""
# A table is a constant shifted by its address. As one multiplexer it skips a whole barrel shifter.
_LOOK_UP = {
    "look_up.v": r"""
(* techmap_celltype = "$shift $shr" *)
module look_up (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    localparam BITS = B_WIDTH > 12 ? 1 : B_WIDTH;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;
    wire _TECHMAP_FAIL_ = A_SIGNED || B_SIGNED || Y_WIDTH != 1 || BITS != B_WIDTH;
    wire [(1 << BITS)-1:0] entries = A;
    \$bmux #(.WIDTH(1), .S_WIDTH(BITS)) _TECHMAP_REPLACE_ (.A(entries), .S(B), .Y(Y));
endmodule
"""
}
# One flat module, whose wires are named after their blocks, reads better than Amaranth's hierarchy.
_TO_VERILOG = """
hierarchy -auto-top; proc -nomux -norom; flatten -noscopeinfo
rename -hide w:* w:*.* %d w:*$* w:*.i[0123456789]* %% x:* %d
opt_merge; opt_clean -purge; write_verilog -noattr result
"""
_PORT_NUMBER = re.compile(r"^( *wire width \d+ (?:input|output|inout) )(\d+)", re.MULTILINE)


def to_rtlil(design: wiring.Component, name: str = "classifier") -> str:
    # Source locations would put this computer's paths into the output.
    text = rtlil.convert(design, name=name, emit_src=False)
    # Amaranth numbers ports from 0, which Yosys takes for "no number" and moves to the end.
    return _PORT_NUMBER.sub(lambda match: f"{match[1]}{int(match[2]) + 1}", text)


def to_verilog(
    design_rtlil: str, headings: Mapping[str, Sequence[str]], clocked: bool = False
) -> str:
    """One flat module. `headings` has the lines of a comment for each submodule, in order."""
    # A register's reset is a process, which must become a multiplexer.
    script = _TO_VERILOG.replace(" -nomux", "") if clocked else _TO_VERILOG
    return lay_out(run_script(design_rtlil, script).decode(), headings)


def to_aig(design_rtlil: str, inputs: Sequence[Port], outputs: Sequence[Port]) -> Aig:
    """The flattened design, with its bits in the order of these ports and named `port[bit]`."""
    return _in_port_order(run_script(design_rtlil, _TO_AIGER, _LOOK_UP), inputs, outputs)


def verilog_to_aig(verilog: str, inputs: Sequence[Port], outputs: Sequence[Port]) -> Aig:
    """The same for Verilog. One recipe for both gives AIGs so alike that a proof is quick."""
    aiger = run_script("", f"read_verilog design.v{_TO_AIGER}", {"design.v": verilog, **_LOOK_UP})
    return _in_port_order(aiger, inputs, outputs)


def _in_port_order(aiger: bytes, inputs: Sequence[Port], outputs: Sequence[Port]) -> Aig:
    aig = from_aiger(aiger, "Yosys's output")
    ins, outs = (tuple(map(with_bit, names)) for names in (aig.input_names, aig.output_names))
    aig = replace(aig, input_names=ins, output_names=outs, comment="")
    return aig.reordered(symbols(inputs), symbols(outputs))


def with_bit(symbol: str) -> str:
    """A symbol as `port[bit]`: Yosys drops the [0] from ports of one bit."""
    return symbol if re.search(r"\[\d+\]$", symbol) else f"{symbol}[0]"


def run_script(design_rtlil: str, script: str, files: Mapping[str, str] | None = None) -> bytes:
    """What a Yosys script writes to `result`. `files` are any others that it reads, by name."""
    with scratch_folder({"design.il": design_rtlil, **(files or {})}) as folder:
        run_yosys(f"read_rtlil design.il\n{script}\n", folder)
        return (folder / "result").read_bytes()

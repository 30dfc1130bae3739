"""circuit.v is plain Verilog-2005 that every tool accepts, whatever the columns are called."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from hdlgen.circuit import Builder, ClassOutput, Clauses, Thresholds, WeightedSums
from hdlgen.cosim.harness import run_verilog
from hdlgen.errors import InputError, ToolError
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.abc import equivalent
from hdlgen.synth.layout import lay_out
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import symbols
from hdlgen.synth.vectors import probe_codes
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.yosys import run_yosys
from tests.conformance.test_circuits import random_circuit
from tests.samples import encoding_of, scorecard

HOSTILE = [
    *("input", "logic", "clk", "rst", "a b", "a_b", "i0", "o0", "label", "classifier", "signature"),
    *("tests", "tests_0", "sums_t0", "sums_add1_sum", "decision", "_00_", "name", "inputs"),
    *("Größe", "血压", "", "2", "delete", "true", "verilator", "synopsys translate_off"),
    *("a\nendmodule", "*/ x /*", "`define a", "\\", "$finish;", "a[0]", "(* keep *)", "h9"),
]


def hostile_circuit():
    count = len(HOSTILE)
    builder = Builder(encoding_of(dict.fromkeys(HOSTILE, (-2, 1))))
    tests = builder.add("tests", Thresholds((1, 0) * 3), range(6))
    rules = builder.add("clk", Clauses(((0, 3), (4, 7, 8), (11,))), tests)
    weights = np.random.default_rng(0).choice([-1, 1], (3, count + 3))
    sums = builder.add("sums", WeightedSums.dense(weights, [0] * 3), [*range(count), *rules])
    classes = ClassOutput(("*/", "a\n`resetall", "verilator lint_on"))
    return builder.finish("*/\nwire x;", builder.decide(sums), classes)


def read_back(folder, circuit):
    """The AIG that Yosys's ordinary flow makes from the text."""
    script = "read_verilog circuit.v; hierarchy -auto-top; check -assert; techmap; aigmap; "
    run_yosys(script + "write_aiger -symbols back.aig", folder)
    aig = from_aiger((folder / "back.aig").read_bytes())
    names = tuple(name if name.endswith("]") else f"{name}[0]" for name in aig.input_names)
    return replace(aig, input_names=names).reordered(
        symbols(circuit.encoding.ports), aig.output_names
    )


@pytest.mark.slow
@pytest.mark.parametrize("make", [hostile_circuit, lambda: random_circuit(random.Random(0))])
def test_every_tool_accepts_it_and_it_equals_the_aig(tmp_path, make):
    circuit = make()
    netlist, codes = Netlist(circuit), probe_codes(circuit.encoding, 64)
    verilog = netlist.verilog()
    (tmp_path / "circuit.v").write_text(f"`default_nettype none\n{verilog}", encoding="ascii")

    assert run_tool([find_tool("iverilog"), "-g2005", "-Wall", "circuit.v"], tmp_path).stdout == ""
    lint = run_tool([find_tool("verilator"), "--lint-only", "circuit.v"], tmp_path).stdout
    assert "%Warning" not in lint
    assert equivalent(read_back(tmp_path, circuit), netlist.plain, 300)
    (answers,) = run_verilog(
        verilog.encode(), circuit.encoding.ports, circuit.output_ports, codes
    ).values()
    assert answers == circuit.evaluate(codes).tolist()


def test_it_reads_block_by_block_under_a_header():
    verilog = Netlist(scorecard()).verilog()
    assert '- age [6:0]: "age", saturated to 0..127' in verilog
    assert '1 = "admit"' in verilog
    assert "  input wire [6:0] age,\n" in verilog
    assert "age >= 7'd65;" in verilog
    assert "points_0 = -1 +1*signs_0 +1*signs_1 +1*signs_2" in verilog
    assert re.findall(r"// Block (\w+)", verilog) == ["tests", "signs", "points", "decision"]
    assert not re.search(r"\b_\d+_\b|\\|\.py\b", verilog)


@pytest.mark.parametrize("name", ["module", "9lives", "a;b", "", "age", "label"])
def test_an_unfit_module_name_is_refused(name):
    with pytest.raises(InputError, match="name"):
        Netlist(scorecard()).verilog(name)


def laid_out(*statements):
    wires = "input a; wire a; input [3:0] b; output [3:0] y; wire _1_; wire [3:0] _2_;"
    return lay_out(f"module m(a, b, y); {wires} {'; '.join(statements)}; endmodule", {})


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (("assign y = _2_ & b", "assign _2_ = ~ b"), "y = ~b & b;"),
        (("assign y = ~ _2_", "assign _2_ = ~ b"), "y = ~(~b);"),
        (("assign y = _1_ ? b : 4'hc", "assign _1_ = b >= 2'h3"), "y = (b >= 2'd3) ? b : 4'd12;"),
        (("assign y = $signed(b) * $signed(3'h5)",), "y = $signed(b) * -3'sd3;"),
        # Each of these would change its value if it were tidied.
        (("assign y = $signed(b) * $signed(3'h4)",), "* -4'sd4;"),
        (("assign y = _1_ & b", "assign _1_ = ~ a"), "= ~a;"),
        (("assign y = _1_ + b", "assign _1_ = ~ a"), "= ~a;"),
        (("assign y = | { a, _2_ }", "assign _2_ = ~ a"), "= ~a;"),
    ],
)
def test_only_what_keeps_its_width_is_folded(statements, expected):
    assert expected in laid_out(*statements)


def test_unexpected_or_unfinished_output_of_yosys_is_refused():
    with pytest.raises(ToolError, match="does not expect"):
        laid_out("always @* y = a")
    with pytest.raises(ToolError, match="cut short"):
        lay_out("module m(a); input a; assign", {})

"""A cocotb run counts only if a test ran and none failed."""

import pytest

from hdlgen.cosim.runner import run_bench
from hdlgen.errors import CheckError, ToolError

TEST = """
import cocotb
from cocotb.triggers import Timer

@cocotb.test({})
async def test(dut):
    await Timer(1, "ns")
    assert dut.y.value == {}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bench", "error", "message"),
    [
        (TEST.format("", 0), CheckError, "1 of 1 cocotb tests failed"),
        (TEST.format("skip=True", 1), ToolError, "ran no test"),
        ("import no_such_module", ToolError, "(?s)ran no test.*no_such_module"),
    ],
    ids=["failed", "skipped", "not imported"],
)
def test_no_pass_without_a_passing_test(tmp_path, monkeypatch, bench, error, message):
    (tmp_path / "one.v").write_text("module one(output y); assign y = 1; endmodule\n")
    (tmp_path / "own_bench.py").write_text(bench)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(error, match=message):
        run_bench("own_bench", [tmp_path / "one.v"], "one", tmp_path)

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from fpga.mcp3208 import standalone
from hdlgen.circuit import CategoryColumn, Encoding
from hdlgen.cosim.runner import run_bench
from hdlgen.errors import InputError
from hdlgen.logic.stages import cut
from hdlgen.synth.pipelining import clocked_verilog
from tests.boards import samples


@pytest.mark.slow
@pytest.mark.parametrize(("mhz", "period_ps", "rows"), [(12, 83334, 12), (27, 37038, 4)])
def test_from_the_chips_timing_to_the_class_pins(tmp_path, mhz, period_ps, rows):
    netlist = samples.sensor()
    readings = np.random.default_rng(mhz).integers(0, 4096, (rows, 8))
    # Each threshold and the code below it, where one wrong bit changes the class.
    readings[0] = 2001, 1365, 2730, 2049, 1999, 700, 2050, 2047
    readings[1] = readings[0] - 1
    labels = netlist.circuit.predict(readings).tolist()
    assert labels[:2] == [12, 1]
    job = {"period_ps": period_ps, "rows": list(zip(readings.tolist(), labels, strict=True))}
    (tmp_path / "rows.json").write_text(json.dumps(job))
    design = standalone.Standalone(netlist.circuit, cut(netlist.aig, 2), mhz * 1e6)
    (tmp_path / "top.v").write_text(clocked_verilog(design, "top"))
    assert "PASS=1" in run_bench("tests.fpga.mcp3208_bench", [tmp_path / "top.v"], "top", tmp_path)


@pytest.mark.slow
def test_the_script_builds_a_bitstream(tmp_path, capsys):
    folder, _ = samples.save(samples.sensor(), tmp_path)
    assert standalone.main([folder, "--board", "icebreaker"]) == 0
    assert "CH7: flagged" in capsys.readouterr().out
    assert Path(folder, "fpga/icebreaker-mcp3208/top.bin").stat().st_size > 100_000


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([samples.number("x", 0, 3, step=0.1)], "needs scaling"),
        ([samples.number("x", 0, 3, offset=5.0)], "needs scaling"),
        ([CategoryColumn(name="x", port="x", categories=("a", "b"))], "needs scaling or coding"),
        ([samples.number("x", -2, 1)], "from 0 to 4095"),
        ([samples.number("x", 0, 8191)], "from 0 to 4095"),
        ([samples.number(f"x{k}", 0, 3) for k in range(9)], "8 channels"),
    ],
)
def test_ports_that_a_converter_cannot_feed_are_refused(columns, message):
    constant = samples.constant().circuit
    encoding = Encoding(tuple(columns))
    circuit = msgspec.structs.replace(constant, encoding=encoding, result=len(columns))
    with pytest.raises(InputError, match=message):
        standalone.converter_columns(circuit)

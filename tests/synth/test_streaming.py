import json
import re
from pathlib import Path

import pytest

from hdlgen.cli import main
from hdlgen.cosim.runner import run_bench
from hdlgen.tools import find_tool, run_tool
from tests.boards import samples


def packed(row, ports, verilog):
    """A row's bits, placed as the file's own header says."""
    places = re.findall(r"s_axis_tdata\[(\d+):(\d+)\] is (\w+)", verilog)
    codes = dict(zip(ports, row, strict=True))
    return sum(codes[name] % (2 << int(high) - int(low)) << int(low) for high, low, name in places)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "stages", "width"),
    [(samples.classifier, 4, 8), (samples.regressor, 1, 24), (samples.constant, 2, 8)],
)
def test_no_row_is_lost_repeated_or_reordered(tmp_path, sample, stages, width):
    netlist = sample()
    folder, _ = samples.save(netlist, tmp_path / "out")
    assert main(["stream", folder, "--stages", str(stages)]) == 0
    source, rows = Path(folder) / "stream.v", samples.codes(netlist, 100)
    pairs = [
        (packed(row, netlist.circuit.encoding.wires, source.read_text()), answer % 2**width)
        for row, answer in zip(rows.tolist(), samples.expected(netlist, rows), strict=True)
    ]
    (tmp_path / "rows.json").write_text(json.dumps({"latency": stages, "rows": pairs}))
    assert "PASS=5" in run_bench(
        "tests.synth.stream_bench", [source], "classifier_stream", tmp_path
    )


def test_two_classifiers_fit_in_one_design(tmp_path, capsys):
    for name, sample in (("left", samples.classifier), ("right", samples.regressor)):
        folder, _ = samples.save(sample(), tmp_path / name)
        output = str(tmp_path / f"{name}.v")
        assert main(["stream", folder, "--name", name, "--mhz", "80", "-o", output, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["levels_per_stage"] <= 6
    (tmp_path / "both.v").write_text("module both; left one(); right other(); endmodule")
    run_tool(
        [find_tool("iverilog"), "-g2005", "-s", "both", "both.v", "left.v", "right.v"], tmp_path
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--name", "a; b"], "can't name a module"),
        (["--stages", "101"], "from 1 to 100"),
        (["--stages", "2", "--mhz", "50"], "give one of them"),
        (["-o", "out/model.json"], "would replace"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    samples.save(samples.constant(), Path("out"))
    assert main(["stream", "out", *flags]) == 2
    assert message in capsys.readouterr().err

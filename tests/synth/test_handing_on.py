"""VHDL, gates as Verilog, the test bench and the Tiny Tapeout project, as their users run them."""

import json
import re
import subprocess
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml

from hdlgen import export, load
from hdlgen.artifacts import handing_on
from hdlgen.circuit import Builder, ClassOutput, Thresholds, WeightedSums
from hdlgen.circuit.outputs import ExtraOutput
from hdlgen.cosim.ghdl import run_vhdl
from hdlgen.errors import CheckError, InputError
from hdlgen.synth.netlist import netlist_of
from hdlgen.synth.pins import pins_of
from hdlgen.synth.stimulus import vectors_for
from hdlgen.synth.tinytapeout import project
from hdlgen.synth.vhdl import circuit_vhdl
from hdlgen.tools import find_tool, finding, run_tool
from hdlgen.tools.finding import search_path
from tests.samples import difference, encoding_of, files_in, pulses, scorecard
from tests.synth.test_c import SAVED

HANDED_ON = ("gates", "vhdl", "c", "testbench", "tinytapeout")
NAMES = ("range", "Age", "age", "a__b_", "LABEL", "label_out", "gate", "clk", "std_logic_vector")


def awkward():
    """Names that VHDL, YAML or a wrapper could trip on, and outputs of several bytes."""
    builder = Builder(encoding_of(dict.fromkeys(NAMES, (-300, 300)) | {"unread": (0, 1)}))
    (total,) = builder.add("total", WeightedSums.dense([[1] * len(NAMES)], [0]), range(len(NAMES)))
    (high,) = builder.add("high", Thresholds((10,)), [total])
    output = ClassOutput(("-- no\nend entity;", "{{ 7 * 7 }} <script>"), column='a": [\n- é')
    circuit = builder.finish("test", high, output)
    return circuit.replace(extra_outputs=(ExtraOutput("score", total),))


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def exported(make):
        folder = tmp_path_factory.mktemp(make.__name__)
        checks = export(make(), folder, HANDED_ON, name="tiny")["checks"]
        assert [checks[target] for target in HANDED_ON] == ["proved", *["simulated"] * 4]
        return folder

    return exported


def bench(folder, design, scratch):
    (scratch / "design.v").write_text(design)
    run_tool(
        [find_tool("iverilog"), "-o", scratch / "bench", "circuit_tb.v", scratch / "design.v"],
        folder,
    )
    return run_tool([find_tool("vvp"), scratch / "bench"], folder, check=False)


@pytest.mark.slow
@pytest.mark.parametrize("make", [awkward, pulses])
def test_the_bench_passes_circuit_v_and_fails_a_wrong_gate(make, folder_of, tmp_path):
    folder = folder_of(make)
    done = bench(folder, (folder / "circuit.v").read_text(), tmp_path)
    assert (done.returncode, done.stdout[:4]) == (0, "PASS")
    run_tool(
        [find_tool("verilator"), "--lint-only", "--timing", "circuit_tb.v", "circuit.v"], folder
    )
    wrong = re.sub(r"(assign label\[0\] = )", r"\1~_9 ^ ", (folder / "circuit.gates.v").read_text())
    done = bench(folder, wrong, tmp_path)
    assert done.returncode and "FAIL" in done.stdout and "PASS" not in done.stdout


@pytest.mark.slow
def test_the_bench_fails_a_threshold_that_is_off_by_one(scorecard_folder, hdlgen, tmp_path):
    assert hdlgen("export", scorecard_folder, "--target", "testbench").code == 0
    for oldest, code in ((65, 0), (66, 1)):
        verilog = netlist_of(scorecard(oldest)).verilog()
        assert bench(scorecard_folder, verilog, tmp_path).returncode == code
    (scorecard_folder / "circuit_tb.hex").unlink()
    assert "FAIL" in bench(scorecard_folder, verilog, tmp_path).stdout


@pytest.mark.slow
def test_the_bench_takes_rows_only_when_asked(scorecard_folder, hdlgen, tmp_path):
    pd.DataFrame({"age": [70, 20], "urea": [9, 1], "systolic": [99, 130]}).to_csv(
        table := tmp_path / "rows.csv", index=False
    )
    refused = hdlgen("export", scorecard_folder, "--data", table)
    assert refused.code == 2 and "--target testbench" in refused.err
    (design := scorecard_folder / "circuit.v").write_text(
        mine := netlist_of(scorecard()).verilog("mine")
    )
    assert hdlgen("export", scorecard_folder, "--target", "testbench", "--data", table).code == 0
    lines = (scorecard_folder / "circuit_tb.hex").read_text().splitlines()
    assert "private" in lines[0] and lines[2:] == ["1_46_09_63_1", "1_14_01_82_0"]
    assert design.read_text() == mine and bench(scorecard_folder, mine, tmp_path).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("make", [awkward, pulses])
def test_vhdl_has_the_verilog_s_header_and_ports(make, folder_of):
    vhdl, verilog = ((folder_of(make) / f"circuit.{end}").read_text() for end in ("vhd", "v"))
    assert vhdl.startswith(re.sub("(?m)^//", "--", verilog.partition("\n\n")[0]))
    renamed = dict(re.findall(r"(?m)^--   - (\w+) is (\w+)$", vhdl))
    ports = re.findall(r"(\w+) : (?:in|out) std_logic_vector\(\d+ downto 0\)", vhdl)
    listed = re.findall(r"(?m)^  (?:in|out)put \w+ (?:signed )?(?:\[.*\] )?(\w+)", verilog)
    assert ports == [renamed.get(name, name) for name in listed]
    assert renamed["label"] == "label_out" and len({*map(str.lower, ports)}) == len(ports)
    run_tool(
        [find_tool("ghdl"), "--synth", "--std=08", "circuit.vhd", "-e", "tiny"], folder_of(make)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["imported", "tsetlin-regression", "tsetlin-text"])
def test_vhdl_gives_the_model_s_answers(name):
    circuit = load(SAVED[name])
    aig = netlist_of(circuit).aig
    codes = vectors_for(circuit, aig, 200).inputs
    answers = run_vhdl(circuit_vhdl(circuit, aig, "classifier").encode(), pins_of(circuit), codes)
    assert answers == {circuit.output.port: circuit.evaluate(codes).tolist()}


@pytest.mark.slow
def test_sim_runs_the_vhdl_that_is_in_the_folder(scorecard_folder, hdlgen):
    command = "sim", scorecard_folder, "--simulator", "ghdl", "--json"
    ran, path = hdlgen(*command), scorecard_folder / "circuit.vhd"
    assert (ran.code, ran.json["mismatches"], ran.json["simulated"]) == (0, 0, str(path))
    path.write_text(path.read_text().replace(" and ", " or ", 3))
    assert hdlgen(*command).code == 1
    path.write_text(path.read_text().replace("label_out", "answer"))
    assert hdlgen(*command).code == 2


@pytest.mark.parametrize("name", ["tb", "tt_um_tb"])
def test_tiny_tapeout_s_modules_have_its_prefix_once(name):
    files = project(scorecard(), netlist_of(scorecard()).aig, name).files
    modules = re.findall(r"(?m)^module (\w+)", "".join(files.values()))
    assert sorted(modules) == ["tb", "tt_um_tb", "tt_um_tb_circuit"]


def test_a_name_that_vhdl_reserves_is_refused():
    with pytest.raises(InputError, match="can't name a VHDL entity"):
        circuit_vhdl(difference(), None, "Entity")


@pytest.mark.slow
def test_the_tiny_tapeout_project_passes_its_own_make(folder_of):
    home = folder_of(awkward) / "tinytapeout"
    info = yaml.safe_load((home / "info.yaml").read_text())
    assert 'a": [\n- é' in info["project"]["description"] and len(info["pinout"]) == 24
    assert (info["project"]["top_module"], info["project"]["tiles"]) == ("tt_um_tiny", "1x1")
    sheet = (home / "docs/info.md").read_text()
    assert "No layout was run" in sheet and "`unread`" not in sheet
    assert all(line.startswith("    ") for line in sheet.splitlines() if "<script>" in line)
    subprocess.run(
        ["make"], cwd=home / "test", env={"PATH": search_path()}, check=True, capture_output=True
    )
    results = (home / "test/results.xml").read_text()
    assert "<testcase" in results and "<failure" not in results


@pytest.mark.slow
@pytest.mark.parametrize("target", ["c", "vhdl", "gates", "tinytapeout"])
def test_a_wrong_file_is_never_written(target, monkeypatch, tmp_path):
    other = netlist_of(scorecard(66))
    maker = {"c": "c_files", "vhdl": "circuit_vhdl", "gates": "netlist_verilog"}.get(
        target, "project"
    )
    right = getattr(handing_on, maker)

    def wrong(circuit, *rest):
        if target != "tinytapeout":
            return right(other.circuit, *[other.aig] * (len(rest) - 1), rest[-1])
        made = right(circuit, *rest)
        made.files["src/circuit.v"] = project(other.circuit, other.aig, rest[-1]).files[
            "src/circuit.v"
        ]
        return made

    monkeypatch.setattr(handing_on, maker, wrong)
    with pytest.raises(CheckError):
        export(scorecard(), tmp_path, [target])
    assert files_in(tmp_path) == {}


@pytest.mark.slow
def test_files_name_their_model_and_go_with_it(monkeypatch, tmp_path):
    monkeypatch.setattr(finding, "search_path", lambda: "")
    result = export(scorecard(), tmp_path, HANDED_ON)
    assert json.loads((tmp_path / "summary.json").read_text())["checks"]["vhdl"] == "unchecked"
    assert len(result["files"]) > 12
    for name in result["files"]:
        assert result["model"] in (tmp_path / name).read_text().splitlines()[0]
    export(difference(), tmp_path, ["aiger"])
    assert {*files_in(tmp_path)} == {
        ".hdlgen-files.json",
        "circuit.aig",
        "model.json",
        "summary.json",
    }


@pytest.mark.slow
def test_a_circuit_too_large_for_the_shuttle_is_refused():
    circuit = scorecard()
    aig = netlist_of(circuit).aig
    large = type(aig)(aig.input_names, np.tile(aig.gates, (4000, 1)), aig.outputs, aig.output_names)
    with pytest.raises(InputError, match="at most 16"):
        project(circuit, large, "classifier")

"""`hdlgen sim` tests the circuit.v that is in the folder."""

import pytest

from examples.patients import patients
from hdlgen import export
from hdlgen.circuit import Builder, ValueOutput, WeightedSums
from hdlgen.cosim.harness import top_module
from hdlgen.tools import finding
from tests.samples import difference, encoding_of, files_in, scorecard


def rewrite(folder, old, new):
    text = (folder / "circuit.v").read_text()
    assert old in text
    (folder / "circuit.v").write_text(text.replace(old, new))


def test_the_rows_of_a_table_are_the_vectors(hdlgen, scorecard_folder, patients_csv, monkeypatch):
    monkeypatch.setenv("COCOTB_TEST_FILTER", "some_other_project")
    before = files_in(scorecard_folder)
    ran = hdlgen("sim", scorecard_folder, patients_csv, "--json")
    assert (ran.code, ran.json["vectors"], ran.json["mismatches"]) == (0, 400, 0)
    assert ran.json["simulator"] == "icarus"
    assert files_in(scorecard_folder) == before


@pytest.mark.slow
def test_a_changed_threshold_fails_on_exactly_its_rows(hdlgen, scorecard_folder, patients_csv):
    rewrite(scorecard_folder, "age >= 7'd65", "age >= 7'd75")
    table = patients()
    changed = (scorecard().predict(table) != scorecard(oldest=75).predict(table)).nonzero()[0]
    ran = hdlgen("sim", scorecard_folder, patients_csv, "--json")
    assert (ran.code, ran.json["mismatches"]) == (1, len(changed))
    assert ran.json["first_mismatches"][0] == {"vector": changed[0], "expected": 1, "simulated": 0}


def test_an_unknown_output_is_a_mismatch(hdlgen, scorecard_folder):
    rewrite(scorecard_folder, "assign label =", "wire unused =")
    ran = hdlgen("sim", scorecard_folder, "--vectors", 9)
    assert ran.code == 1
    assert "FAIL: 9 vectors (random and extreme inputs), 9 mismatches" in ran.out
    assert "the simulation Z" in ran.out


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("endmodule", "", 2, "circuit.v is damaged"),
        ("urea", "creatinine", 2, "urea"),
        ("module", "", 2, "has no module"),
        ("endmodule", "initial #5 $finish;\nendmodule", 1, "before the last vector"),
    ],
)
def test_verilog_that_cannot_run_fails(hdlgen, scorecard_folder, old, new, code, message):
    rewrite(scorecard_folder, old, new)
    ran = hdlgen("sim", scorecard_folder)
    assert (ran.code, ran.out) == (code, "")
    assert message in ran.err


@pytest.mark.slow
def test_a_small_circuit_gets_every_input_under_any_module_name(hdlgen, tmp_path):
    export(difference(), tmp_path / "a b", name="gap")
    ran = hdlgen("sim", tmp_path / "a b")
    assert "PASS: 128 vectors (every possible input), 0 mismatches" in ran.out


@pytest.mark.slow
def test_verilator_with_awkward_ports_on_several_buses(hdlgen, tmp_path):
    names = ["delete", "name", "clk", *(f"wide{index}" for index in range(45))]
    builder = Builder(encoding_of(dict.fromkeys(names, (-(2**47), 2**47 - 1))))
    (total,) = builder.add("total", WeightedSums.dense([[1, -1, 2]], [0]), [0, 1, 47])
    export(builder.finish("test", total, ValueOutput()), tmp_path, "verilog")
    ran = hdlgen("sim", tmp_path, "--simulator", "verilator", "--vectors", 100)
    assert ran.out.startswith("Verilator 5")
    assert "PASS: 100 vectors" in ran.out


def test_amaranth_serves_where_nothing_else_is_installed(hdlgen, scorecard_folder, monkeypatch):
    monkeypatch.setattr(finding, "search_path", lambda: "")
    ran = hdlgen("sim", scorecard_folder, "--vectors", 50)
    assert ran.code == 0
    assert "Amaranth's simulator ran the design made from" in ran.out
    assert "circuit.v is not simulated" in ran.err
    refused = hdlgen("sim", scorecard_folder, "--simulator", "icarus")
    assert refused.code == 3
    assert "apt install iverilog" in refused.err


def test_an_old_verilator_is_refused(hdlgen, scorecard_folder, tmp_path, monkeypatch):
    (tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    (tmp_path / "verilator").chmod(0o755)
    monkeypatch.setattr(finding, "search_path", lambda: str(tmp_path))
    ran = hdlgen("sim", scorecard_folder, "--simulator", "verilator")
    assert ran.code == 3
    assert "5.006 is too old" in ran.err


@pytest.mark.slow
def test_verilog_that_was_left_out_is_made_and_a_strangers_is_noticed(hdlgen, tmp_path):
    export(scorecard(oldest=20), tmp_path / "young", "aiger")
    ran = hdlgen("sim", tmp_path / "young", "--vectors", 50)
    assert ran.code == 0
    assert "circuit.v is not there" in ran.err
    export(scorecard(), tmp_path / "old", "aiger")
    (tmp_path / "young/circuit.v").rename(tmp_path / "old/circuit.v")
    ran = hdlgen("sim", tmp_path / "old")
    assert ran.code == 1
    assert "made from another model" in ran.err


def test_bad_input(hdlgen, scorecard_folder, tmp_path):
    (tmp_path / "empty.csv").write_text("age,urea,systolic\n")
    assert hdlgen("sim", scorecard_folder, tmp_path / "empty.csv").code == 2
    assert hdlgen("sim", scorecard_folder, "--vectors", 0).code == 2
    assert "is a file; give the folder" in hdlgen("sim", tmp_path / "empty.csv").err


def test_the_top_module_is_the_one_that_nothing_uses():
    text = b"// module old\nmodule part(); endmodule /* module x */ module\n all(); part p();"
    assert top_module(text) == "all"

"""Exporting and opening a build folder, whole or damaged."""

import json
import random
import re
from dataclasses import replace

import pytest

import hdlgen as api
from examples.patients import patients
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import MANIFEST, add_files
from hdlgen.circuit.model_file import fingerprint, to_json
from hdlgen.errors import InputError
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner
from hdlgen.synth.vectors import probe_codes
from hdlgen.synth.verilog import circuit_verilog
from tests.mutation import damaged
from tests.samples import files_in, scorecard


def test_what_is_exported_loads_and_runs(scorecard_folder):
    table, folder = patients(), BuildFolder(scorecard_folder)
    signs = (table.age >= 65).astype(int) + (table.urea >= 8) + (table.systolic < 110)
    assert api.load(scorecard_folder) == api.load(scorecard_folder / "model.json") == scorecard()
    assert folder.run(table).tolist() == (signs >= 2).tolist()
    assert (folder.summary["ands"], folder.summary["levels"]) == (
        folder.aig.ands,
        folder.aig.levels,
    )


def test_export_mends_the_targets_and_keeps_the_rest(hdlgen, scorecard_folder):
    add_files(scorecard_folder, {"report.html": b"report"})
    model = scorecard_folder / "model.json"
    model.write_text(json.dumps(json.loads(model.read_text()), indent=4))
    before = files_in(scorecard_folder)
    for name in ("circuit.aig", "circuit.v"):
        (scorecard_folder / name).write_bytes(b"junk")
    ran = hdlgen("export", scorecard_folder, "--json")
    assert (ran.code, ran.json["checks"]["equivalence"]) == (0, "proved")
    assert files_in(scorecard_folder) == before


def test_export_corrects_the_size_in_the_summary(scorecard_folder):
    summary = BuildFolder(scorecard_folder).summary | {"seed": 7}
    add_files(scorecard_folder, {"summary.json": json.dumps(summary | {"ands": 9999}).encode()})
    api.export(scorecard(), scorecard_folder)
    assert BuildFolder(scorecard_folder).summary == summary


def test_another_model_takes_the_place_of_all_that_was_made(scorecard_folder):
    add_files(scorecard_folder, {"report.html": b"report"})
    api.export(scorecard(oldest=70), scorecard_folder, ["verilog"])
    assert set(files_in(scorecard_folder)) == {"model.json", "summary.json", "circuit.v", MANIFEST}


def test_an_unknown_target_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="did you mean 'verilog'"):
        api.export(scorecard(), tmp_path / "out", ["verlog"])
    assert files_in(tmp_path) == {}


def test_an_aig_that_was_left_out_is_made_again(scorecard_folder, caplog):
    before = files_in(scorecard_folder)
    (scorecard_folder / "circuit.aig").unlink()
    assert BuildFolder(scorecard_folder).aig.ands
    assert "is not there, so it is being made" in caplog.text
    assert files_in(scorecard_folder) == before


@pytest.mark.parametrize("stamped", [True, False])
def test_another_models_aig_is_refused(hdlgen, scorecard_folder, patients_csv, stamped):
    other = Netlist(scorecard(oldest=66))
    (scorecard_folder / "circuit.aig").write_bytes(to_aiger(other.aig if stamped else other.plain))
    ran = hdlgen("predict", scorecard_folder, patients_csv)
    assert (ran.code, ran.out) == (2, "")
    assert "does not belong with" in ran.err
    assert f"`hdlgen export {scorecard_folder}` makes it again" in ran.err


def test_the_same_circuit_from_another_tool_is_the_one_that_is_read(scorecard_folder):
    plain = replace(Netlist(scorecard()).plain, comment="by another tool")
    (scorecard_folder / "circuit.aig").write_bytes(to_aiger(plain))
    assert BuildFolder(scorecard_folder).aig.comment == "by another tool"


@pytest.mark.slow
def test_no_cut_or_flip_of_the_aig_gives_wrong_answers(scorecard_folder):
    path, rng, circuit = scorecard_folder / "circuit.aig", random.Random(0), scorecard()
    data, codes, refused = path.read_bytes(), probe_codes(circuit.encoding, 999, seed=1), 0
    variants = [
        *(data[:end] for end in range(len(data))),
        *(damaged(data, rng) for _ in range(400)),
    ]
    for variant in variants:
        path.write_bytes(variant)
        try:
            aig = BuildFolder(scorecard_folder).aig
        except InputError:
            refused += 1
        else:
            assert (AigRunner(circuit, aig).on_codes(codes) == circuit.evaluate(codes)).all()
    assert refused > 0.9 * len(variants)


@pytest.mark.parametrize("command", ["export", "sim", "predict"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: text.replace('_version": 1', '_version": 99'), "upgrade hdlgen"),
    ],
)
def test_an_unreadable_model_is_named_and_nothing_is_touched(
    hdlgen, scorecard_folder, patients_csv, command, change, message
):
    model = scorecard_folder / "model.json"
    model.write_text(change(model.read_text()))
    before = files_in(scorecard_folder)
    ran = hdlgen(command, scorecard_folder, *[patients_csv] * (command != "export"))
    assert ran.code == 2
    assert str(model) in ran.err
    assert message in ran.err
    assert files_in(scorecard_folder) == before


def test_a_missing_folder_and_a_damaged_summary(scorecard_folder):
    with pytest.raises(InputError, match="give the folder that `hdlgen build -o` wrote"):
        BuildFolder(scorecard_folder / "absent")
    (scorecard_folder / "summary.json").write_text("[1")
    with pytest.raises(InputError, match=r"summary\.json is damaged"):
        BuildFolder(scorecard_folder).summary  # noqa: B018


def test_export_after_the_model_was_swapped_removes_what_the_old_one_left(hdlgen, scorecard_folder):
    BuildFolder(scorecard_folder).add({"stream.v": b"old", "fpga/board/top.bin": b"old"})
    (scorecard_folder / "model.json").write_bytes(to_json(scorecard(oldest=70)))
    assert hdlgen("export", scorecard_folder).code == 0
    assert not {"stream.v", "fpga"} & set(files_in(scorecard_folder))
    assert BuildFolder(scorecard_folder).summary["checks"]["verilog"] == "proved"


def test_a_slow_command_does_not_write_into_a_newer_build(scorecard_folder):
    opened = BuildFolder(scorecard_folder)
    api.export(scorecard(oldest=70), scorecard_folder)
    with pytest.raises(InputError, match="another build replaced"):
        opened.add({"report.html": b"of the old model"})
    assert "report.html" not in files_in(scorecard_folder)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "stream"])
def test_derived_files_name_their_model_and_go_with_it(hdlgen, scorecard_folder, command):
    before = set(files_in(scorecard_folder))
    assert hdlgen(command, scorecard_folder).code == 0
    (name,) = set(files_in(scorecard_folder)) - before
    assert fingerprint(scorecard()) in (scorecard_folder / name).read_text()
    (scorecard_folder / MANIFEST).unlink()
    api.export(scorecard(oldest=70), scorecard_folder)
    assert set(files_in(scorecard_folder)) == before


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("command", ["predict", "encode", "evaluate"])
def test_edited_verilog_is_named(hdlgen, scorecard_folder, patients_csv, command, listed):
    path, run = scorecard_folder / "circuit.v", (command, scorecard_folder, patients_csv)
    if not listed:
        (scorecard_folder / MANIFEST).unlink()
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "circuit.v" not in hdlgen(*run).err
    path.write_bytes(path.read_bytes().replace(b"7'd65", b"7'd66"))
    assert hdlgen(*run).err.count("circuit.v has been edited") == 1


def test_verilog_that_is_wrong_on_one_input_fails_the_export(tmp_path, monkeypatch):
    def spoiled(*arguments):
        one = "{age, urea, systolic} == {7'd37, 5'd3, 8'd201}"
        text = circuit_verilog(*arguments)
        return re.sub(r"assign label = (.*);", rf"assign label = (\1) ^ ({one});", text)

    monkeypatch.setattr("hdlgen.synth.netlist.circuit_verilog", spoiled)
    with pytest.raises(api.CheckError, match=r"circuit\.v differs"):
        api.export(scorecard(), tmp_path)
    assert files_in(tmp_path) == {}

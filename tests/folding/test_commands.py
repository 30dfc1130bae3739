"""A folded build, as a user drives it."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from examples.patients import patients
from hdlgen import load
from hdlgen.boards.catalogue import BOARDS
from hdlgen.boards.frames import Answer, FoldedFrames, FrameReader
from hdlgen.boards.simulated import SimulatedFoldedBoard
from hdlgen.circuit.model_file import to_json
from hdlgen.cli import main
from hdlgen.gateware.folded.planning import plans
from hdlgen.synth import netlist
from hdlgen.synth.vectors import probe_codes
from tests.samples import difference

MACHINE = ["--method", "tsetlin", "--coalesced", "--clauses", "30", "--epochs", "20"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folded")
    patients().to_csv(table := folder / "patients.csv", index=False)
    flags = [*MACHINE, "--weight-bits", "4", "--rule", "urea > 15 => admit", "--target", "folded"]
    with pytest.MonkeyPatch.context() as patch:
        # Enough for the rule's own gates, so unrolling the machine would fail the build.
        patch.setattr(netlist, "MOST_ANDS", 100)
        assert main(["build", str(table), *flags, "-o", str(folder / "out")]) == 0
    return folder


@pytest.fixture
def folder(built, tmp_path, monkeypatch):
    monkeypatch.setattr(netlist, "MOST_ANDS", 0)
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "work"))
    return tmp_path / "work" / "out"


@pytest.mark.slow
def test_the_summary_says_what_was_proved_and_what_was_simulated(folder):
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["checks"] == {"folded": "simulated", "folded_rows": 80}
    assert [proof["status"] for proof in summary["guarantees"]] == ["proved"]
    assert summary["circuit"]["accuracy"] > 0.8 and summary["tsetlin"]["clauses"] == 30
    assert summary["cycles"] > 6 and summary["memory_bits"] > 0 and "ands" not in summary
    ports = "module classifier(clk, rst, data, valid, ready, done, label);"
    assert ports in (folder / "folded.v").read_text()


@pytest.mark.slow
def test_every_command_works_without_unrolling(folder, hdlgen):
    expected = load(folder).predict(patients()).tolist()
    assert hdlgen("predict", folder, "patients.csv", "--json").json["predictions"] == expected
    accuracy = hdlgen("evaluate", folder, "patients.csv", "--json").json["accuracy"]
    assert accuracy == (patients().outcome == expected).mean()
    ran = hdlgen("run", folder, "patients.csv", "--port", "sim", "--rows", 9, "--json").json
    assert ran["predictions"] == expected[:9] and not ran["resent"]
    for simulator in "icarus", "amaranth":
        result = hdlgen("sim", folder, "--vectors", 5, "--simulator", simulator, "--json").json
        assert (result["vectors"], result["mismatches"]) == (5, 0)
    assert not (folder / "circuit.aig").exists()


@pytest.mark.slow
def test_a_refusal_gives_the_least_cycles_and_that_many_work(folder, hdlgen):
    refused = hdlgen("export", folder, "--target", "folded", "--cycles", 5)
    assert refused.code == 2
    least = int(re.search(r"at least (\d+) cycles", refused.err)[1])
    done = hdlgen("export", folder, "--target", "folded", "--cycles", least, "--json")
    assert done.json["cycles"] == least
    assert json.loads((folder / "summary.json").read_text())["cycles"] == least
    assert "--target folded" in hdlgen("export", folder).err


@pytest.mark.slow
def test_a_model_that_was_kept_gets_a_summary_when_it_is_folded(tmp_path, hdlgen):
    (tmp_path / "model.json").write_bytes(to_json(difference()))
    done = hdlgen("export", tmp_path, "--target", "folded", "--json").json
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["cycles"], summary["checks"]) == (done["cycles"], {"folded": "simulated"})


@pytest.mark.slow
def test_an_edited_file_fails_sim_and_another_model_s_is_refused(folder, hdlgen):
    text = (folder / "folded.v").read_text()
    (folder / "folded.v").write_text(re.sub(r"(votes_steps\[\d+\] = \d+'h)\w+", r"\g<1>0", text))
    assert hdlgen("sim", folder, "patients.csv", "--vectors", 30).code == 1
    (folder / "folded.v").write_text(text.replace("from model ", "from model 0"))
    assert "does not belong" in hdlgen("predict", folder, "patients.csv").err


@pytest.mark.slow
def test_the_report_unrolls_and_says_that_the_folded_form_is_not_proved(built, tmp_path, hdlgen):
    folder = shutil.copytree(built / "out", tmp_path / "out")
    assert hdlgen("report", folder).code == 0
    assert "simulated against the model, and not proved" in (folder / "report.html").read_text()


@pytest.mark.slow
def test_a_folded_bitstream_is_built(folder, hdlgen, monkeypatch):
    monkeypatch.setitem(BOARDS, "icebreaker", replace(BOARDS["icebreaker"], block_rams=1))
    report = hdlgen("fpga", folder, "--board", "icebreaker", "--fold", "--json").json
    assert report["cycles"] == json.loads((folder / "summary.json").read_text())["cycles"]
    assert report["fmax_mhz"] > 12 and report["block_rams"] > 0
    assert json.loads((folder / "fpga/icebreaker/protocol.json").read_text())["folded"]
    assert re.search(r"SPRAM: +[1-4]/", (folder / "fpga/icebreaker/nextpnr.log").read_text())


@pytest.mark.slow
def test_the_bridge_answers_no_damaged_or_unfinished_request():
    circuit = difference()
    frames, codes = FoldedFrames(circuit), probe_codes(circuit.encoding, 8)
    board, requests = (
        SimulatedFoldedBoard(frames, plans(circuit)[0]),
        frames.requests(range(8), codes),
    )
    requests[2] = requests[2][:1] + bytes([requests[2][1] ^ 1]) + requests[2][2:]
    requests[4] = requests[4][:2]
    for request in requests:
        board.send(request)
    expected = [
        Answer(*pair) for pair in enumerate(circuit.evaluate(codes)) if pair[0] not in (2, 4)
    ]
    assert FrameReader(frames).feed(board.receive()) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cycles 100", "add --target folded"),
        ("--target folded --max-gates 100", "--max-gates is about the unrolled circuit"),
        ("--target folded --monotone age:up", "--monotone is about the unrolled circuit"),
        ("--method tsetlin --weight-bits 4", "--weight-bits needs --coalesced"),
        ("--method tsetlin --coalesced --no-weighted", "can't be unweighted"),
        ("--method tsetlin --coalesced --label age --task regression", "target is a value"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(hdlgen, patients_csv, tmp_path, flags, message):
    ran = hdlgen("build", patients_csv, *flags.split(), "-o", tmp_path / "out")
    assert ran.code == 2 and message in ran.err

"""`circuit.blif`, checked by ABC's own reader and by counting its lines."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from hdlgen import export
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import MANIFEST
from hdlgen.boards.catalogue import LUT_CELLS
from hdlgen.circuit import Builder, ClassOutput, LutLayer
from hdlgen.errors import CheckError, InputError
from hdlgen.gateware.pipeline import Pipeline
from hdlgen.logic.blif import from_blif, to_blif
from hdlgen.logic.luts import LutCell, LutNetwork, Table
from hdlgen.logic.stages import cut
from hdlgen.synth import mapping
from hdlgen.synth.netlist import Netlist, netlist_of
from hdlgen.synth.pipelining import pipeline, prove_bypassed
from hdlgen.tools.yosys import run_abc
from tests import samples


def table_sizes(blif):
    return [len(names.split()) - 1 for names in re.findall(r"^\.names (.*)", blif, re.MULTILINE)]


@pytest.mark.parametrize(("sample", "inputs"), [(samples.scorecard, 6), (samples.movement, 4)])
def test_the_blif_equals_the_aig_under_the_same_symbols(tmp_path, hdlgen, sample, inputs):
    export(sample(), tmp_path, ["aiger"])
    summary = hdlgen("export", tmp_path, "--target=aiger", "--lut-inputs", inputs, "--json").json
    sizes = table_sizes((tmp_path / "circuit.blif").read_text())
    assert max(sizes) == inputs and summary["luts"] == sum(size > 1 for size in sizes)
    assert summary["checks"]["blif"] == "proved" and 0 < summary["lut_levels"] < summary["levels"]
    # With no -n, the miter pairs the ports by name.
    script = "miter circuit.blif circuit.aig; dprove; write_status status"
    assert run_abc(script, tmp_path, "status").startswith(b"snl_UNSAT")


def test_constants_wires_and_repeated_outputs_survive_the_file_and_take_no_lut():
    tables = (Table((1, 2), 0b0110), Table((3,), 0b01), Table((), 1))
    names = tuple(f"y[{bit}]" for bit in range(6))
    network = LutNetwork(("a[0]", "b[0]"), tables, (3, 3, 4, 5, 0, 1), names)
    read = from_blif(to_blif(network, "classifier", ""))
    assert (read.luts, read.levels) == (1, 1)
    assert read.to_aig().outputs == network.to_aig().outputs
    assert network.with_outputs(names[3:]).luts == 0


@pytest.mark.parametrize("text", [".names a y\n1 1\n.outputs y", "1 1", ".gate x", ".names y y"])
def test_a_damaged_file_is_refused(text):
    with pytest.raises(InputError, match="damaged"):
        from_blif(text.encode())


def test_learned_tables_stay_whole():
    rng, builder = (
        np.random.default_rng(0),
        Builder(samples.encoding_of({f"x{k}": (0, 1) for k in range(20)})),
    )
    wires = list(range(20))
    for width in (12, 6, 1):
        taps = tuple(tuple(rng.permutation(len(wires))[:6]) for _ in range(width))
        tables = tuple(int.from_bytes(rng.bytes(8), "little") for _ in range(width))
        wires = builder.add("layer", LutLayer(taps, tables), wires)
    netlist = Netlist(builder.finish("lutnet", wires[0], ClassOutput((0, 1))))
    assert netlist.mapped(6).network.luts <= 19


def spoiled(data, source):
    *tables, last = (network := from_blif(data)).tables
    return replace(network, tables=(*tables, last._replace(entries=last.entries ^ 0b1111)))


def test_a_wrong_mapping_is_never_written(tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "from_blif", spoiled)
    with pytest.raises(CheckError, match=r"circuit\.blif differs"):
        export(samples.scorecard(), tmp_path, ["blif"])
    assert not (tmp_path / "circuit.blif").exists()


@pytest.mark.parametrize(("family", "stages"), [("ice40", 1), ("ecp5", 3)])
def test_a_pipeline_of_the_devices_own_cells_is_proved(family, stages):
    netlist, cell = netlist_of(samples.scorecard()), LutCell(*LUT_CELLS[family])
    luts = replace(netlist.mapped(4).network, cell=cell)
    assert pipeline(netlist.aig, stages, luts).depth == -(-luts.levels // stages)
    crossed = replace(luts, cell=cell._replace(inputs=cell.inputs[::-1]))
    with pytest.raises(CheckError):
        prove_bypassed(Pipeline(cut(netlist.aig, stages, crossed)), netlist.aig, cell)


@pytest.mark.parametrize("sample", [samples.scorecard, samples.movement])
def test_a_blif_that_is_not_the_circuit_is_not_put_on_a_board(tmp_path, caplog, sample):
    luts = export(sample(), tmp_path, ["aiger", "blif"])["luts"]
    assert BuildFolder(tmp_path).main_luts.luts == luts
    blif = tmp_path / "circuit.blif"
    blif.write_text(blif.read_text().replace("1 1\n", "0 1\n"))
    assert BuildFolder(tmp_path).main_luts is None and "has been edited" in caplog.text
    (tmp_path / MANIFEST).unlink()
    assert BuildFolder(tmp_path).main_luts is None and "differs from circuit.aig" in caplog.text
    blif.write_text(re.sub(r"model \w+\.", "model 0123.", blif.read_text()))
    assert BuildFolder(tmp_path).main_luts is None and "not made from this" in caplog.text


def test_a_new_blif_keeps_the_size_of_lut_and_a_new_size_drops_the_budget(tmp_path):
    circuit, path = samples.scorecard(), tmp_path / "summary.json"
    luts = export(circuit, tmp_path, ["aiger"], lut_inputs=6)["luts"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"max_luts": luts}))
    assert export(circuit, tmp_path, ["blif"])["lut_inputs"] == 6
    assert json.loads(path.read_text())["max_luts"] == luts
    assert export(circuit, tmp_path, ["blif"], lut_inputs=4)["luts"] > luts
    assert json.loads(path.read_text())["max_luts"] is None
    with pytest.raises(InputError, match="lut_inputs is 5, but must be 4 or 6"):
        export(circuit, tmp_path, lut_inputs=5)


def test_a_blif_whose_proof_runs_out_is_simulated_and_warned_of(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(mapping.Mapped, "prove", lambda self, seconds: None)
    assert export(samples.scorecard(), tmp_path, ["blif"])["checks"]["blif"] == "unproved"
    assert "circuit.blif was not proved" in caplog.text
    monkeypatch.setattr(mapping, "from_blif", spoiled)
    with pytest.raises(CheckError, match=r"circuit\.blif differs"):
        export(samples.scorecard(), tmp_path, ["blif"])

"""`hdlgen asic`: the cells are the circuit, and the figures follow from the library."""

import gzip
import re
from collections import Counter

import pandas as pd
import pytest

from hdlgen import export
from hdlgen.artifacts import silicon
from hdlgen.errors import InputError
from hdlgen.synth.cells.energy import dynamic_energy, leakage_watts
from hdlgen.synth.cells.liberty import read_liberty
from hdlgen.synth.cells.mapping import Instance
from hdlgen.synth.netlist import netlist_of
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.finding import SMALL_LIBRARY
from tests.samples import difference, files_in, movement, pulses, scorecard

BY_HAND = r"""
/* Units that are not the usual ones. */
library ("by hand") {
  capacitive_load_unit (1, ff); voltage_unit : "1V"; leakage_power_unit : 10pW
  nom_voltage : 2;
  power_lut_template (two) {
    variable_1 : total_output_net_capacitance; variable_2 : input_transition_time;
    index_1 ("0, 10"); index_2 ("0, 1");
  }
  cell (NAND) {
    cell_leakage_power : 3;
    pin (A) { direction : input; capacitance : 4;
      internal_power () { rise_power (scalar) { values ("1"); }
                          fall_power (scalar) { values ("-0.5"); } } }
    pin (B) { direction : input; capacitance : 1; }
    pin (Y) { direction : output; capacitance : 99;
      internal_power () { related_pin : "A"; power (two) { values ("10, 20", \
                                                                   "30, 40"); } }
      internal_power () { related_pin : "B"; power (scalar) { values ("2"); } }
    }
  }
}
"""


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_energy_is_the_sum_that_the_tables_give(saved, tmp_path):
    (tmp_path / "hand.lib").write_text(BY_HAND, **saved)
    _, library = read_liberty(tmp_path / "hand.lib")
    cells = [
        Instance("one", "NAND", {"A": 0, "B": 1, "Y": 2}),
        Instance("two", "NAND", {"A": 2, "B": 2, "Y": 3}),
    ]
    energy = dynamic_energy(library, cells, Counter({0: 3, 1: 1, 2: 2}), {0: 0.5})
    assert energy.switching == pytest.approx(2**2 / 2 * (3 * 4 + 1 * 1 + 2 * 5) * 1e-15, abs=1e-21)
    # Net 2 has a load of 5, so its table gives 25 at A's slew. A changes three times to B's once.
    assert energy.internal == pytest.approx(
        (0.25 * (3 + 2) + 2 * (3 * 25 + 2) / 4) * 1e-15, abs=1e-21
    )
    assert leakage_watts(library, cells) == pytest.approx(60e-12, abs=1e-18)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"module cell; endmodule", "not a Liberty"),
        (BY_HAND[:-9].encode(), "damaged after line 19"),
        (gzip.compress(BY_HAND.encode())[:-20], "ended before"),
        (b"library (empty) {}", "has no cells"),
        (b"\x00\xff" * 99, "not a Liberty"),
    ],
)
def test_a_file_that_is_no_library_is_refused(data, message, tmp_path):
    (tmp_path / "bad.lib").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_liberty(tmp_path / "bad.lib")


@pytest.mark.slow
@pytest.mark.parametrize("make", [difference, pulses])
def test_the_cells_pass_the_bench_with_the_library_s_own_models(make, hdlgen, tmp_path):
    export(make(), tmp_path, ["aiger", "testbench"])
    (packed := tmp_path / "my [cells] $x.lib.gz").write_bytes(
        gzip.compress(SMALL_LIBRARY.read_bytes())
    )
    report = hdlgen("asic", tmp_path, "--liberty", packed, "--json").json
    assert (report["equivalence"], report["activity"]) == ("proved", "random")
    used = re.findall(r"(?m)^  ([A-Z]\w+) _\d+_ \(", (tmp_path / "circuit.cells.v").read_text())
    areas = dict(re.findall(r"cell \((\w+)\) \{[^}]*?area : (\d+)", SMALL_LIBRARY.read_text()))
    assert (report["cells"], report["area_um2"]) == (len(used), sum(int(areas[c]) for c in used))
    assert 0.3 < report["delay_ns"] < 10 and 0.1 < report["energy_pj"] < 1000
    sources = ["circuit_tb.v", "circuit.cells.v", SMALL_LIBRARY.with_suffix(".v")]
    run_tool([find_tool("iverilog"), "-o", "bench", *sources], tmp_path)
    assert "PASS" in run_tool([find_tool("vvp"), "bench"], tmp_path).stdout


@pytest.mark.slow
def test_a_library_that_was_edited_by_hand_gives_the_same_figures(hdlgen, tmp_path):
    export(difference(), tmp_path, name="mine")
    clean = hdlgen("asic", tmp_path, "--liberty", SMALL_LIBRARY, "--json").json
    assert "module mine(" in (tmp_path / "circuit.cells.v").read_text()
    edited = f'// my "copy\n/* http://x */\n{SMALL_LIBRARY.read_text()}'.replace("\n", " \r")
    (library := tmp_path / "edited.lib").write_text(edited)
    assert hdlgen("asic", tmp_path, "--liberty", library, "--json").json == clean
    assert "is a cell" in hdlgen("asic", tmp_path, "--liberty", library, "--name", "INVX1").err
    library.write_text(edited.replace("area :", "size :").replace("internal_power", "other"))
    warnings = hdlgen("asic", tmp_path, "--liberty", library).err
    assert "the area is too low" in warnings and "the energy is too low" in warnings


@pytest.mark.slow
def test_energy_follows_the_rows(scorecard_folder, hdlgen, tmp_path):
    def asic(rows):
        pd.DataFrame(rows, columns=["age", "urea", "systolic"]).to_csv(
            tmp_path / "rows.csv", index=False
        )
        return hdlgen(
            "asic",
            scorecard_folder,
            "--liberty",
            SMALL_LIBRARY,
            "--data",
            tmp_path / "rows.csv",
            "--json",
        )

    ill, well = (70, 9, 99), (20, 1, 130)
    busy, calm = (asic(rows).json for rows in ([ill, well, ill], [ill, ill, ill, ill, well]))
    assert (busy["activity"], busy["decisions"]) == ("data", 2)
    assert (
        busy["energy_pj"] == pytest.approx(4 * calm["energy_pj"], rel=1e-4)
        and calm["energy_pj"] > 0
    )
    assert "two rows" in asic([ill]).err


@pytest.mark.slow
def test_a_signal_spends_energy_in_every_cycle_of_a_window(hdlgen, tmp_path):
    export(movement(), tmp_path, ["aiger"])
    pd.DataFrame({"ax": [0] * 36, "light": 0}).to_csv(still := tmp_path / "still.csv", index=False)
    report = hdlgen("asic", tmp_path, "--liberty", SMALL_LIBRARY, "--data", still, "--json").json
    # The clock alone: two changes in each of 13 cycles, on a pin of 27.9 fF at 1.8 V.
    clock_pj = report["cell_counts"]["DFFPOSX1"] * 2 * 13 * 0.0279 * 1.8**2 / 2
    assert report["decisions"] == 3 and clock_pj < report["switching_pj"] < 1.3 * clock_pj


@pytest.mark.slow
def test_without_opensta_there_is_still_an_area(scorecard_folder, hdlgen, monkeypatch):
    monkeypatch.setattr(silicon, "locate_tool", lambda name: None)
    ran = hdlgen("asic", scorecard_folder, "--liberty", SMALL_LIBRARY)
    assert ran.code == 0 and "apt install opensta" in ran.err
    assert "Area:" in ran.out and "before layout" in ran.out and "Energy" not in ran.out


@pytest.mark.slow
def test_wrong_cells_or_too_few_write_nothing(scorecard_folder, hdlgen, monkeypatch, tmp_path):
    before, other = files_in(scorecard_folder), netlist_of(scorecard(66))
    (tmp_path / "hand.lib").write_text(BY_HAND)
    assert hdlgen("asic", scorecard_folder, "--liberty", tmp_path / "hand.lib").code == 2
    wrong = silicon.netlist_verilog(other.circuit, other.aig, "classifier")
    monkeypatch.setattr(silicon, "netlist_verilog", lambda *_, **__: wrong)
    ran = hdlgen("asic", scorecard_folder, "--liberty", SMALL_LIBRARY)
    assert ran.code == 1 and "differs" in ran.err and files_in(scorecard_folder) == before

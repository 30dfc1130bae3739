"""Map a build's netlist to standard cells, and give its area, delay and energy before layout."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import CELLS, VERILOG, check_folder
from hdlgen.circuit import Circuit
from hdlgen.circuit.model_file import fingerprint
from hdlgen.cosim.harness import top_module
from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.progress import log
from hdlgen.synth.cells.energy import cells_of, count_toggles, dynamic_energy, leakage_watts
from hdlgen.synth.cells.liberty import Group, read_liberty
from hdlgen.synth.cells.mapping import LIBRARY, Cells, map_to_cells
from hdlgen.synth.cells.timing import Timing, analyse
from hdlgen.synth.gate_verilog import netlist_verilog, prove_gates
from hdlgen.synth.pins import pins_of
from hdlgen.synth.playing import probe_samples
from hdlgen.synth.ports import symbols
from hdlgen.synth.stimulus import Given, input_bits, vectors_for
from hdlgen.synth.vectors import trained_codes
from hdlgen.synth.verilog import header, quoted
from hdlgen.tools import locate_tool
from hdlgen.tools.finding import REMEDIES
from hdlgen.tools.running import scratch_folder

RANDOM_ROWS = 4096
TIMED_KEYS = ("delay_ns", "energy_pj", "switching_pj", "internal_pj", "activity", "decisions")


def save_cells(
    folder: BuildFolder, liberty: Path, given: Given | None, name: str | None, proof_seconds: float
) -> dict[str, Any]:
    """With no `name`, the cells take that of circuit.v's module, so that they can replace it."""
    check_folder(folder.path, [CELLS])
    if name is None:
        source = folder.path / VERILOG
        name = top_module(source.read_bytes()) if source.is_file() else "classifier"
    verilog, report = measure_cells(folder.circuit, folder.aig, liberty, given, name, proof_seconds)
    folder.add({CELLS: verilog.encode()})
    return report | {"files": [str(folder.path / CELLS)]}


def measure_cells(
    circuit: Circuit, aig: Aig, liberty: Path, given: Given | None, name: str, proof_seconds: float
) -> tuple[str, dict[str, Any]]:
    """The mapped netlist's Verilog, and its figures. Those that need OpenSTA may be None."""
    design = netlist_verilog(circuit, aig, name, starts=False)
    text, library = read_liberty(liberty)
    if name in (known := cells_of(library)):
        raise InputError(f"{name!r} is a cell of the library, so it can't name the module too")
    log.info("mapping %s ANDs to %s", f"{aig.ands:,}", library.name)
    timed: dict[str, Any] = dict.fromkeys(TIMED_KEYS)
    with scratch_folder({LIBRARY: text}) as scratch:
        cells = map_to_cells(design, name, aig.ands, scratch)
        proved = prove_gates(circuit, aig, cells.logic, CELLS, proof_seconds)
        if locate_tool("sta"):
            timing = analyse(scratch, name, cells.instances, bool(circuit.front_end))
            timed = _delay_and_energy(circuit, aig, library, cells, timing, given)
        else:
            log.warning("there is no delay or energy; for those, %s", REMEDIES["sta"])
    counts = Counter(instance.cell for instance in cells.instances)
    _warn_of_gaps([known[cell] for cell in sorted(counts)])
    report = {
        "model": fingerprint(circuit),
        "library": library.name,
        "equivalence": "proved" if proved else "unproved",
        "before_layout": True,
        "area_um2": _rounded(sum(known[cell].number("area") * n for cell, n in counts.items())),
        "cells": len(cells.instances),
        **timed,
        "leakage_nw": _rounded(1e9 * leakage_watts(library, cells.instances)),
        "cell_counts": dict(sorted(counts.items())),
    }
    note = f"// Cells of the library {quoted(library.name)}, before layout.\n"
    return f"{header(circuit)}\n{note}{cells.verilog}", report


def _warn_of_gaps(used: list[Group]) -> None:
    if unsized := [cell.name for cell in used if not cell.number("area")]:
        log.warning("the library has no area for %s, so the area is too low", ", ".join(unsized))
    pins = (pin for cell in used for pin in cell.each("pin"))
    if used and not any(any(pin.each("internal_power")) for pin in pins):
        log.warning("the library has no tables of internal power, so the energy is too low")


def _delay_and_energy(
    circuit: Circuit, aig: Aig, library: Group, cells: Cells, timing: Timing, given: Given | None
) -> dict[str, Any]:
    pins, front_end, activity = pins_of(circuit), circuit.front_end, "data"
    if given is None:
        activity = "random"
        given = (
            probe_samples(front_end, 8, 8)
            if front_end
            else trained_codes(circuit.encoding, RANDOM_ROWS)
        )
    vectors = vectors_for(circuit, aig, 0, given)
    # A table's circuit spends energy as each row replaces the one before.
    decisions = int(vectors.outputs["done"].sum()) if front_end else len(vectors.inputs) - 1
    if decisions < 1:
        needed = "a whole window" if front_end else "two rows or more"
        raise InputError(f"the energy of a decision needs data with {needed}")
    bits = dict(zip(symbols(pins.driven), input_bits(pins.driven, vectors.inputs).T, strict=True))
    still = np.zeros(len(vectors.inputs), np.uint8)
    inputs = np.column_stack([bits.get(name, still) for name in cells.probes.port_inputs])
    toggles = count_toggles(cells.probes, inputs)
    toggles.update(dict.fromkeys(cells.clocks * pins.is_clocked, 2 * len(inputs)))
    energy = dynamic_energy(library, cells.instances, toggles, timing.slews)
    picojoules = [1e12 * part / decisions for part in (sum(energy), *energy)]
    figures = [1e9 * timing.delay * library.unit("time_unit", "1ns"), *picojoules]
    return dict(zip(TIMED_KEYS, [*map(_rounded, figures), activity, decisions], strict=True))


def _rounded(figure: float) -> float:
    return float(f"{figure:.6g}")

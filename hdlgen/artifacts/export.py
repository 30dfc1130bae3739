"""Write a circuit's files, with no training."""

import json
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from hdlgen.artifacts.folder import BuildFolder, load
from hdlgen.artifacts.saving import (
    AIGER,
    MODEL,
    PROOF_SECONDS,
    SUMMARY,
    TARGETS,
    VERILOG,
    add_files,
    check_folder,
    replace_files,
)
from hdlgen.circuit import Circuit
from hdlgen.circuit.model_file import fingerprint, to_json
from hdlgen.errors import InputError, unknown_name
from hdlgen.logic.aiger import to_aiger
from hdlgen.synth.netlist import Netlist


def export(
    circuit: Circuit,
    folder: str | PathLike[str],
    targets: Iterable[str] = TARGETS,
    *,
    name: str = "classifier",
) -> dict[str, Any]:
    """Write `model.json` and the targets, checked as in a build. Returns their size and checks.

    `name` is the Verilog module's. Files made from any other model in the folder are removed.
    """
    return export_netlist(Netlist(circuit), Path(folder), targets, name)


def export_netlist(
    netlist: Netlist,
    folder: Path,
    targets: Iterable[str],
    name: str,
    proof_seconds: float = PROOF_SECONDS,
) -> dict[str, Any]:
    files = target_files(netlist, targets, name)
    check_folder(folder, files)
    summary = size_summary(netlist) | {"checks": netlist.check(proof_seconds)}
    if _holds(folder, netlist.circuit):
        add_files(folder, files | _resized_summary(folder, summary) if AIGER in files else files)
    else:
        model = to_json(netlist.circuit)
        replace_files(folder, {MODEL: model, SUMMARY: summary_bytes(summary), **files})
    return summary | {"files": [str(folder / file) for file in files]}


def _holds(folder: Path, circuit: Circuit) -> bool:
    """Whether the folder's model is this circuit, however its file is laid out."""
    try:
        return fingerprint(load(folder / MODEL)) == fingerprint(circuit)
    except InputError:
        return False


def _resized_summary(folder: Path, measured: dict[str, Any]) -> dict[str, bytes]:
    """Other versions of the tools give other sizes, and the summary must tell of the new AIG."""
    with suppress(InputError):
        summary = BuildFolder(folder).summary
        if any(summary.get(key) != measured[key] for key in ("ands", "levels")):
            return {SUMMARY: summary_bytes(summary | measured)}
    return {}


def target_files(netlist: Netlist, targets: Iterable[str], name: str) -> dict[str, bytes]:
    files = {}
    for target in [targets] if isinstance(targets, str) else targets:
        if target == "aiger":
            files[AIGER] = to_aiger(netlist.aig)
        elif target == "verilog":
            files[VERILOG] = netlist.verilog(name).encode()
        else:
            raise unknown_name("target", target, TARGETS)
    return files


def size_summary(netlist: Netlist) -> dict[str, Any]:
    return {
        "generator": "hdlgen",
        "model": fingerprint(netlist.circuit),
        "method": netlist.circuit.method,
        "ands": netlist.aig.ands,
        "levels": netlist.aig.levels,
    }


def summary_bytes(summary: dict[str, Any]) -> bytes:
    return json.dumps(summary, indent=1, default=lambda value: value.tolist()).encode() + b"\n"

"""Write a circuit's files, with no training."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from hdlgen.artifacts.folder import BuildFolder, is_model_replaced, read_model
from hdlgen.artifacts.saving import (
    AIGER,
    MODEL,
    PROOF_SECONDS,
    SUMMARY,
    TARGETS,
    VERILOG,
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
    checks = check_targets(netlist, files, netlist.check(proof_seconds), proof_seconds)
    summary = size_summary(netlist) | {"checks": checks}
    if _holds(folder, netlist.circuit):
        opened = BuildFolder(folder)
        opened.add(files | _updated_summary(opened, summary, AIGER in files))
    else:
        model = to_json(netlist.circuit)
        replace_files(folder, {MODEL: model, SUMMARY: summary_bytes(summary), **files})
    return summary | {"files": [str(folder / file) for file in files]}


def _holds(folder: Path, circuit: Circuit) -> bool:
    """Whether the folder's model, however it is laid out, and its files are this circuit's."""
    try:
        is_same = fingerprint(read_model(folder / MODEL)) == fingerprint(circuit)
    except InputError:
        return False
    return is_same and not is_model_replaced(folder, circuit)


def _updated_summary(
    folder: BuildFolder, measured: dict[str, Any], has_aig: bool
) -> dict[str, bytes]:
    """The summary must tell of the new files: other versions of the tools give other sizes."""
    with suppress(InputError):
        old = folder.summary
        if has_aig and any(old.get(key) != measured[key] for key in ("ands", "levels")):
            return {SUMMARY: summary_bytes(old | measured)}
        # The build checked data rows too, which an export has not got.
        checks = measured["checks"] | {"data_rows": old.get("checks", {}).get("data_rows", 0)}
        if "checks" in old and (checks := old["checks"] | checks) != old["checks"]:
            return {SUMMARY: summary_bytes(old | {"checks": checks})}
    return {}


def check_targets(
    netlist: Netlist, files: Mapping[str, bytes], checks: dict[str, Any], seconds: float
) -> dict[str, Any]:
    """The netlist's own checks, and the proof that the Verilog's final text equals the AIG."""
    if VERILOG not in files:
        return checks
    verdict = netlist.check_verilog(files[VERILOG], seconds)
    # That proof reaches circuit.aig only through the proof of the optimisation.
    return checks | {"verilog": verdict if checks["equivalence"] == "proved" else "unproved"}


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

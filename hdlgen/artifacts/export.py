"""Write a circuit's files, with no training."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hdlgen.artifacts.folder import BuildFolder, is_model_replaced, read_model
from hdlgen.artifacts.saving import (
    AIGER,
    LUT_INPUTS,
    MODEL,
    PROOF_SECONDS,
    SUMMARY,
    VERILOG,
    check_folder,
    replace_files,
)
from hdlgen.artifacts.targets import (
    DEFAULT_TARGETS,
    Request,
    Written,
    checked_lut_inputs,
    chosen_targets,
    files_of,
    needed_targets,
    unrolls,
)
from hdlgen.circuit import Circuit
from hdlgen.circuit.model_file import fingerprint, to_json
from hdlgen.circuit.statement import statement_data
from hdlgen.cosim.harness import top_module
from hdlgen.errors import InputError, option
from hdlgen.learn.settings import require_count
from hdlgen.synth.netlist import Netlist

# From about this many ANDs, synthesis takes minutes, which an export of C alone is spared.
MOST_ANDS_FOR_C = 20_000


def export(
    circuit: Circuit,
    folder: str | PathLike[str],
    targets: Iterable[str] = DEFAULT_TARGETS,
    *,
    name: str = "classifier",
    cycles: int | None = None,
    lut_inputs: int | None = None,
) -> dict[str, Any]:
    """Write `model.json` and the targets, checked as in a build. Returns their size and checks.

    `name` is the module's and the C functions' prefix, and `cycles` is the most that the target
    `folded` may take for a row. `lut_inputs`, 4 or 6, adds `circuit.blif` in LUTs of that size.
    Files made from any other model in the folder are removed.
    """
    if cycles is not None:
        require_count(option("cycles"), cycles)
    request = Request(name, PROOF_SECONDS, checked_lut_inputs(lut_inputs), cycles)
    return export_netlist(Netlist(circuit), Path(folder), targets, request)


def export_netlist(
    netlist: Netlist, folder: Path, targets: Iterable[str], request: Request
) -> dict[str, Any]:
    targets = chosen_targets(targets)
    if "testbench" in targets and "verilog" not in targets and _holds(folder, netlist.circuit):
        request = replace(request, module=_module_beside(folder, request.name))
    if "blif" in targets and not request.lut_inputs and _holds(folder, netlist.circuit):
        request = replace(request, lut_inputs=_lut_inputs_beside(folder))
    check_folder(folder, files_of(targets, request))
    is_unrolled = unrolls(targets, request) and not _is_large_c(netlist.circuit, targets, request)
    checks = netlist.check(request.proof_seconds) if is_unrolled else {}
    files, found = write_targets(netlist, targets, request, checks)
    summary = size_summary(netlist, is_unrolled) | found
    if _holds(folder, netlist.circuit):
        opened = BuildFolder(folder)
        opened.add(files | _updated_summary(opened, summary, AIGER in files))
    else:
        model = to_json(netlist.circuit)
        replace_files(folder, {MODEL: model, SUMMARY: summary_bytes(summary), **files})
    return summary | {"files": [str(folder / file) for file in files]}


def _is_large_c(circuit: Circuit, targets: Iterable[str], request: Request) -> bool:
    is_alone = list(targets) == ["c"] and not (request.lut_inputs or circuit.front_end)
    return is_alone and circuit.estimate_ands() > MOST_ANDS_FOR_C


def _module_beside(folder: Path, name: str) -> str | None:
    """The module in a circuit.v that is to stay, which a new test bench must drive."""
    if not (folder / VERILOG).is_file():
        return None
    module = top_module((folder / VERILOG).read_bytes())
    if name not in (module, "classifier"):
        raise InputError(
            f"the module in {folder / VERILOG} is {module!r}, so a test bench can't drive "
            f"{name!r}; ask for the target verilog as well"
        )
    return module


def _lut_inputs_beside(folder: Path) -> int | None:
    """The size of LUT that the folder's circuit.blif was made for, which a new one keeps."""
    with suppress(InputError):
        if (lut_inputs := BuildFolder(folder).summary.get("lut_inputs")) in LUT_INPUTS:
            return int(lut_inputs)
    return None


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
        new = old | measured
        new["checks"] = old.get("checks", {}) | measured["checks"]
        if new.get("cycles") != old.get("cycles"):  # the data rows went through another folded.v
            new["checks"].pop("folded_rows", None)
        if new.get("lut_inputs") != old.get("lut_inputs") and old.get("max_luts") is not None:
            new["max_luts"] = None  # the budget was in LUTs of another size
        sizes: dict[str, int] = {key: old[key] for key in ("ands", "levels") if key in old}
        if not has_aig or (sizes and sizes.items() <= measured.items()):
            if old and "checks" not in old:
                return {}
            # The AIG stays, and the build checked it on data rows too, which an export has not got.
            new |= sizes
            new["checks"] |= {"data_rows": old["checks"].get("data_rows", 0)} if sizes else {}
        if new != old:
            return {SUMMARY: summary_bytes(new)}
    return {}


def write_targets(
    netlist: Netlist, targets: Iterable[str], request: Request, checks: dict[str, Any]
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The targets' files, and what the summary says of them. `checks` are the netlist's own."""
    files: dict[str, bytes] = {}
    details: dict[str, Any] = {}
    checks, request = dict(checks), replace(request, is_unrolled="equivalence" in checks)
    for name, target in needed_targets(targets, request).items():
        written: Written = resolve_name(target.writer)(netlist, request)
        files |= written.files
        details |= written.details
        if written.verdict:
            checks[name] = written.verdict
    # These proofs reach circuit.aig only through the proof of the optimisation.
    if checks.get("equivalence") == "unproved":
        checks |= {name: "unproved" for name in ("verilog", "blif") if name in checks}
    return files, details | {"checks": checks}


def size_summary(netlist: Netlist, is_unrolled: bool = True) -> dict[str, Any]:
    front_end = netlist.circuit.front_end
    summary = {
        "generator": "hdlgen",
        "model": fingerprint(netlist.circuit),
        "method": netlist.circuit.method,
        "encoding": statement_data(front_end.channels if front_end else netlist.circuit.encoding),
    }
    if not is_unrolled:
        return summary
    aig = netlist.aig
    clocked = {"gates": aig.size, "flip_flops": aig.latches} if front_end else {}
    return summary | clocked | {"ands": aig.ands, "levels": aig.levels}


def summary_bytes(summary: dict[str, Any]) -> bytes:
    return json.dumps(summary, indent=1, default=lambda value: value.tolist()).encode() + b"\n"

"""Open a build folder, and make sure that its files belong together."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.artifacts.saving import (
    AIGER,
    BLIF,
    FOLDED,
    MODEL,
    PROOF_SECONDS,
    SUMMARY,
    VERILOG,
    add_files,
    is_edited,
    manifest,
    model_line,
)
from hdlgen.circuit import Circuit
from hdlgen.circuit.model_file import fingerprint, from_json
from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.logic.blif import from_blif
from hdlgen.logic.luts import LutNetwork
from hdlgen.progress import log
from hdlgen.synth.folding import FoldedRunner, stated_cycles
from hdlgen.synth.netlist import Netlist, TooLargeError, ports_of, probe_mismatches, stamp
from hdlgen.synth.ports import ROWS_AT_ONCE, AigRunner, main_output_aig, symbols
from hdlgen.synth.verilog import fails_checksum, made_from


def load(path: str | PathLike[str]) -> Circuit:
    """Read the circuit in a build folder, or in a `model.json` named directly."""
    file = Path(path) if Path(path).is_file() else Path(path) / MODEL
    circuit = read_model(file)
    if file.name == MODEL:
        _warn_of_changes(file.parent, circuit)
    return circuit


def read_model(file: Path) -> Circuit:
    try:
        return from_json(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(
            f"{file}: {error.strerror}; give the folder that `hdlgen build -o` wrote"
        ) from None


def is_model_replaced(folder: Path, circuit: Circuit) -> bool:
    """Whether the folder's files were made from another model, whose file was then overwritten."""
    # A fingerprint is the start of the hash of the file as hdlgen writes it.
    return not str(manifest(folder).get(MODEL, fingerprint(circuit))).startswith(
        fingerprint(circuit)
    )


def _warn_of_changes(folder: Path, circuit: Circuit) -> None:
    path, remedy = folder / VERILOG, f"`hdlgen export {folder}`"
    verilog = path.read_bytes() if path.is_file() else b""
    if made_from(verilog) not in (None, fingerprint(circuit)):
        log.warning("%s was made from another model than %s; %s mends it", path, MODEL, remedy)
    elif is_model_replaced(folder, circuit):
        log.warning("%s is newer than the files beside it; %s mends them", folder / MODEL, remedy)
    elif is_edited(folder, VERILOG) or fails_checksum(verilog):
        log.warning(
            "%s has been edited, so no score or proof covers it; %s writes it again", path, remedy
        )


def unrolled_outputs(
    circuit: Circuit, get_aig: Callable[[], Aig], rows: Any
) -> dict[str, NDArray[Any]]:
    """Every output's code for each row of raw cells, from the AIG wherever one can be made."""
    frame = circuit.encoding.frame(rows)
    chunks = (frame[at : at + ROWS_AT_ONCE] for at in range(0, len(frame) or 1, ROWS_AT_ONCE))
    codes = map(circuit.encoding.encode, chunks)
    try:
        parts = list(map(AigRunner(circuit, get_aig()).outputs, codes))
    except TooLargeError:
        log.warning("the circuit is too large to synthesise, so its model gives the answers")
        parts = [{port: circuit.evaluate(c, port) for port in circuit.outputs} for c in codes]
    return {port: np.concatenate([part[port] for part in parts]) for port in circuit.outputs}


class BuildFolder:
    """The files of one build. A target that the build left out is made from the model."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).parent if Path(path).name == MODEL else Path(path)
        if self.path.is_file():
            raise InputError(f"{path} is a file; give the folder that `hdlgen build -o` wrote")
        self.circuit = load(self.path)
        self._netlist = Netlist(self.circuit)

    @cached_property
    def aig(self) -> Aig:
        path = self.path / AIGER
        if not path.exists():
            log.warning("%s is not there, so it is being made from %s", path, MODEL)
            self._netlist.check(PROOF_SECONDS)
            try:
                self.add({AIGER: to_aiger(self._netlist.aig)})
            except InputError as error:
                log.warning("%s. The AIG is used without being saved", error)
            return self._netlist.aig
        try:
            aig = from_aiger(path.read_bytes(), str(path))
            self._require_own(aig)
        except InputError as error:
            raise InputError(f"{error}; `hdlgen export {self.path}` makes it again") from None
        return aig

    @cached_property
    def main_aig(self) -> Aig:
        """The AIG of the main output, which is all that a stream or a board carries.

        A signal circuit keeps its handshake and its latches.
        """
        return self.aig if self.circuit.front_end else main_output_aig(self.circuit, self.aig)

    @cached_property
    def main_luts(self) -> LutNetwork | None:
        """The same in LUTs, if the folder has `circuit.blif` as hdlgen wrote it for this model."""
        path = self.path / BLIF
        if not path.is_file():
            return None
        names = self.main_aig.output_names
        try:
            return self._own_luts(path).with_outputs(names)
        except InputError as error:
            remedy = f"`hdlgen export {self.path} --target blif` writes it again"
            log.warning("%s, so %s is used in its place; %s", error, AIGER, remedy)
            return None

    def _own_luts(self, path: Path) -> LutNetwork:
        if model_line(fingerprint(self.circuit)).encode() not in (data := path.read_bytes()):
            raise InputError(f"{path} was not made from this {MODEL}")
        if is_edited(self.path, BLIF):
            raise InputError(f"{path} has been edited")
        # A folder that was copied without its manifest has no record of an edit.
        luts, aig = from_blif(data, str(path)), self.aig
        ends = [(each.input_names, each.output_names, each.starts) for each in (luts, aig)]
        if ends[0] != ends[1] or probe_mismatches(self.circuit, luts.to_aig()):
            raise InputError(f"{path} differs from {AIGER}")
        return luts

    @cached_property
    def verilog_path(self) -> Path:
        path = self.path / VERILOG
        if not path.exists():
            log.warning("%s is not there, so it is being made from %s", path, MODEL)
            verilog = self._netlist.verilog().encode()
            self._netlist.check_verilog(verilog, PROOF_SECONDS)
            self.add({VERILOG: verilog})
        return path

    @property
    def is_folded(self) -> bool:
        """Whether folded.v is the only Verilog here, so that it gives the answers."""
        return (self.path / FOLDED).exists() and not (self.path / VERILOG).exists()

    @cached_property
    def folded_verilog(self) -> bytes:
        path, remedy = self.path / FOLDED, f"`hdlgen export {self.path} --target folded`"
        try:
            verilog = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; {remedy} writes it") from None
        if made_from(verilog) != fingerprint(self.circuit) or not stated_cycles(verilog):
            raise InputError(f"{path} does not belong with {MODEL}; {remedy} writes it again")
        if is_edited(self.path, FOLDED) or fails_checksum(verilog):
            log.warning("%s has been edited; %s writes it again", path, remedy)
        return verilog

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What the build measured; empty if the folder has no summary of this model."""
        path = self.path / SUMMARY
        try:
            summary = json.loads(path.read_bytes()) if path.exists() else {}
            return summary if summary.get("model") == fingerprint(self.circuit) else {}
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is damaged ({error}); delete it or build again") from None

    def add(self, files: Mapping[str, bytes]) -> None:
        """Save files made from this circuit, unless another build has taken its place since."""

        def require_same_model() -> None:
            if fingerprint(read_model(self.path / MODEL)) != fingerprint(self.circuit):
                raise InputError(
                    f"another build replaced {self.path / MODEL} while this command ran, so "
                    f"{next(iter(files))} was not written; run the command again"
                )

        add_files(self.path, files, require=require_same_model)

    def run(self, rows: Any) -> NDArray[Any]:
        """The output code for each row of raw cells, from the hardware wherever there is any."""
        if self.is_folded:
            return FoldedRunner(self.circuit, self.folded_verilog).on_rows(rows)
        return unrolled_outputs(self.circuit, lambda: self.aig, rows)[self.circuit.output.port]

    def _require_own(self, aig: Aig) -> None:
        circuit, path = self.circuit, self.path / AIGER
        mismatch = InputError(f"{path} does not belong with {self.path / MODEL}")
        if aig.comment.startswith("hdlgen model "):
            if not aig.comment.startswith(f"hdlgen model {fingerprint(circuit)}"):
                raise mismatch
            if aig.comment != stamp(circuit, aig):
                raise InputError(f"{path} is damaged: its checksum does not match its gates")
            return
        # Another tool rewrote it, which is fine as long as it still is this circuit.
        names = [name for side in ports_of(circuit) for name in symbols(side)]
        if [*aig.port_inputs, *aig.port_outputs] != names or (
            aig.latches and not circuit.front_end
        ):
            raise InputError(f"{mismatch}, or is cut short: its ports differ")
        if probe_mismatches(circuit, aig):
            raise InputError(f"{mismatch}: they give different answers")

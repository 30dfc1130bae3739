"""`proofs.json`: the properties that were proved or refuted of a build folder's AIG."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import msgspec

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.errors import InputError
from hdlgen.formal.verdict import Record, Verdict
from hdlgen.logic.aiger import to_aiger
from hdlgen.progress import log

PROOFS = "proofs.json"


class _Saved(msgspec.Struct):
    aig: str
    properties: list[Record]


def load_proofs(folder: BuildFolder) -> list[Record]:
    """The verdicts on this AIG, from its build and from later checks."""
    return _distinct([*built_proofs(folder.summary), *_saved(folder)])


def built_proofs(summary: dict[str, Any]) -> list[Record]:
    return msgspec.convert(summary.get("guarantees", []), list[Record])


def save_proofs(folder: BuildFolder, verdicts: Sequence[Verdict]) -> None:
    """Save the decided verdicts for the report. A read-only folder only gives a warning."""
    settled = [verdict.record() for verdict in verdicts if verdict.status != "unknown"]
    saved = msgspec.to_builtins(_Saved(_digest(folder), _distinct([*_saved(folder), *settled])))
    try:
        if settled:
            folder.add({PROOFS: json.dumps(saved, indent=1).encode() + b"\n"})
    except InputError as error:
        log.warning("the answers were not kept for the report: %s", error)


def _distinct(records: Sequence[Record]) -> list[Record]:
    """Only the very same check, with the same answer, replaces an earlier one."""
    return list({(one.claim, one.covered, one.status): one for one in records}.values())


def _saved(folder: BuildFolder) -> list[Record]:
    path = folder.path / PROOFS
    if not path.exists():
        return []
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("%s is damaged and is left out (%s); verify again", path, error)
        return []
    return saved.properties if saved.aig == _digest(folder) else []


def _digest(folder: BuildFolder) -> str:
    return hashlib.sha256(to_aiger(folder.aig)).hexdigest()[:16]

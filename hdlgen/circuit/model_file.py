"""`model.json`: a circuit as plain, versioned data."""

import hashlib
import re
from typing import Any

import msgspec

from hdlgen.circuit.blocks import Convolution, MaxPool, PiecewiseLinear, Squares
from hdlgen.circuit.columns import CategoryColumn, NumberColumn
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.front_end import FrontEnd
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.outputs import Output
from hdlgen.errors import InputError

# The newest format that can be read. A model is written in the oldest one that holds it.
FORMAT_VERSION = 2
# What came after format 1, as (class, field): format. The class is that of the circuit, or of its
# encoding, a column, a block or an output. Such a field is left out while it has its default, so
# that older models keep their bytes and fingerprints. For a new class, give the field "kind".
ADDED: dict[tuple[type[msgspec.Struct], str], int] = {
    (Circuit, "extra_outputs"): 2,
    **{(kind, "kind"): 2 for kind in (Convolution, MaxPool, PiecewiseLinear, Squares)},
    (NumberColumn, "grid"): 2,
    (NumberColumn, "refused"): 2,
    (CategoryColumn, "refuses_others"): 2,
    (Circuit, "front_end"): 2,
    (Circuit, "calibration"): 2,
}

# Most JSON readers hold numbers as doubles, so larger integers are written as strings.
LARGEST_EXACT = 2**53


def to_json(circuit: Circuit) -> bytes:
    """The file's bytes, with a line for each column and each block."""
    data = msgspec.to_builtins(circuit, enc_hook=lambda value: value.tolist())
    # As a reader will have them, with 3.0 for 3, so that a loaded model keeps its fingerprint.
    for part, kind in (("encoding", Encoding), ("output", Output)):
        data[part] = msgspec.to_builtins(msgspec.convert(data[part], kind))
    if front_end := data["front_end"]:
        front_end = data["front_end"] = msgspec.to_builtins(msgspec.convert(front_end, FrontEnd))
    version = _drop_unused_fields(circuit, data)
    if front_end:
        front_end["blocks"] = _lines(map(_quote_large, front_end["blocks"]))
        front_end["features"] = _lines(front_end["features"])
        front_end["channels"]["columns"] = _lines(front_end["channels"]["columns"])
    data["blocks"] = _lines(map(_quote_large, data["blocks"]))
    data["encoding"]["columns"] = _lines(data["encoding"]["columns"])
    document = {"generator": "hdlgen", "format_version": version, **data}
    fields = (b'"%b": %b' % (key.encode(), msgspec.json.encode(v)) for key, v in document.items())
    return b"{\n" + b",\n".join(fields) + b"\n}\n"


def from_json(text: bytes, source: str = "model.json") -> Circuit:
    try:
        data = msgspec.json.decode(text)
        version = data.get("format_version") if isinstance(data, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("it has no format_version, so hdlgen did not write it")
        if version <= FORMAT_VERSION:
            fields = {k: v for k, v in data.items() if k not in ("generator", "format_version")}
            fields["blocks"] = _unquote_large(fields.get("blocks"))
            if isinstance(front_end := fields.get("front_end"), dict):
                front_end["blocks"] = _unquote_large(front_end.get("blocks"))
            return msgspec.convert(fields, Circuit)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{source} is damaged, or needs a newer hdlgen: {error}. "
            "Restore the file or build again"
        ) from None
    raise InputError(
        f"{source} has format {version}, which is newer than this hdlgen's {FORMAT_VERSION}; "
        "upgrade hdlgen"
    )


def fingerprint(circuit: Circuit) -> str:
    """A hash that ties the files made from a circuit to that circuit."""
    return hashlib.sha256(to_json(circuit)).hexdigest()[:16]


def _drop_unused_fields(circuit: Circuit, data: dict[str, Any]) -> int:
    """Take the unused `ADDED` fields out of the data, and give the oldest format that holds it."""
    parts: list[tuple[msgspec.Struct, dict[str, Any]]] = [
        (circuit, data),
        (circuit.encoding, data["encoding"]),
        (circuit.output, data["output"]),
        *zip(circuit.encoding.columns, data["encoding"]["columns"], strict=True),
        *zip(circuit.blocks, data["blocks"], strict=True),
        *zip(circuit.extra_outputs, data["extra_outputs"], strict=True),
    ]
    if circuit.front_end:
        front_end, channels = data["front_end"], circuit.front_end.channels
        parts += [
            (channels, front_end["channels"]),
            *zip(channels.columns, front_end["channels"]["columns"], strict=True),
            *zip(circuit.front_end.blocks, front_end["blocks"], strict=True),
        ]
    version = 1
    for (kind, name), since in ADDED.items():
        defaults = {field.name: field.default for field in msgspec.structs.fields(kind)}
        for part, fields in parts:
            if isinstance(part, kind):
                if name in defaults and getattr(part, name) == defaults[name]:
                    del fields[name]
                else:
                    version = max(version, since)
    return version


def _lines(items: Any) -> msgspec.Raw:
    return msgspec.Raw(b"[\n  " + b",\n  ".join(map(msgspec.json.encode, items)) + b"\n]")


def _quote_large(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _quote_large(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_quote_large(value) for value in data]
    return str(data) if isinstance(data, int) and abs(data) > LARGEST_EXACT else data


def _unquote_large(data: Any) -> Any:
    """Within blocks the only other strings are names and kinds, which start with a letter."""
    if isinstance(data, dict):
        return {key: _unquote_large(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_unquote_large(value) for value in data]
    return int(data) if isinstance(data, str) and re.fullmatch(r"-?[0-9]+", data) else data

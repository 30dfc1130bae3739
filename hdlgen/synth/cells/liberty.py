"""Read a Liberty file's groups and attributes."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hdlgen.errors import InputError

MOST_BYTES = 256 << 20
_SKIPPED = r"(?:[\s;\\]+|/\*.*?\*/)*+"
# The end of a group, `name : value`, or `name (arguments)`, which may open a group.
_STATEMENT = re.compile(
    _SKIPPED + r'(?:(\})|([\w.\[\]]+)\s*(?::[\s\\]*("[^"]*"|[^;\n}]*)|\(((?:"[^"]*"|[^")])*+)\)'
    rf"(?:{_SKIPPED}(\{{))?)|\Z)",
    re.DOTALL,
)
# OpenSTA can't read a comment that starts with two slashes.
_COMMENT_OR_STRING = re.compile(r'//.*|("[^"]*"|/\*(?s:.*?)\*/)')
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}


@dataclass
class Group:
    kind: str
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def each(self, *kinds: str) -> Iterator["Group"]:
        return (group for group in self.groups if group.kind in kinds)

    def numbers(self, attribute: str) -> NDArray[np.float64]:
        return np.array(_NUMBER.findall(self.attributes.get(attribute, "")), np.float64)

    def number(self, attribute: str, default: float = 0.0) -> float:
        return float(next(iter(self.numbers(attribute)), default))

    def unit(self, attribute: str, default: str) -> float:
        """The size in SI units of one that is written like `10ps` or `1, pf`."""
        text = self.attributes.get(attribute, default).replace('"', "").lower()
        if not (found := re.fullmatch(r"([\d.]+)[\s,]*([munpf]?)[svwf]", text)):
            raise InputError(f"the library's {attribute} is {text!r}, which is not a unit")
        return float(found[1]) * _PREFIXES[found[2]]


def read_liberty(path: Path) -> tuple[bytes, Group]:
    """A plain or gzipped file's text, and its `library` group."""
    try:
        with path.open("rb") as stream:
            is_packed = stream.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.open(stream) if is_packed else stream).read(MOST_BYTES + 1)  # noqa: SIM115
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > MOST_BYTES:
        raise InputError(
            f"{path} holds over {MOST_BYTES >> 20} MB; give a library without CCS data"
        )
    # Yosys stops at any space between a backslash and the end of its line.
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    text = b"\n".join([*map(bytes.rstrip, lines), b""]).decode("latin-1")
    text = _COMMENT_OR_STRING.sub(r"\1", text) if "//" in text else text
    library = next(_parse(text, path).each("library"), None)
    if library is None or not any(library.each("cell")):
        raise InputError(
            f"{path} has no cells; give a standard-cell library in Liberty (.lib) form"
        )
    return text.encode("latin-1"), library


def _parse(text: str, path: Path) -> Group:
    open_groups, at = [Group("file", "")], 0
    while found := _STATEMENT.match(text, at):
        closes, name, value, arguments, opens = found.groups()
        if not (closes or name) and len(open_groups) == 1:
            return open_groups[0]
        if opens:
            open_groups[-1].groups.append(group := Group(name, arguments.strip().strip('"')))
            open_groups.append(group)
        elif name:
            open_groups[-1].attributes[name] = (value or arguments or "").strip().strip('"')
        elif closes and len(open_groups) > 1:
            open_groups.pop()
        else:
            break
        at = found.end()
    line = 1 + text.count("\n", 0, at)
    raise InputError(
        f"{path} is not a Liberty (.lib) file in ASCII or UTF-8, plain or gzipped; "
        f"or it is damaged after line {line}"
    )

"""A one-output Boolean function in Espresso's PLA format, as a row for each minterm."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hdlgen.data.limits import check_shape
from hdlgen.data.table import Table
from hdlgen.errors import InputError
from hdlgen.progress import log

Bits = NDArray[np.uint8]

# The most minterms that hdlgen will spell out beyond those that the file lists one by one.
MAX_FREE_INPUTS = 20
COUNTS = (".i", ".o", ".p")
TYPES = ("f", "fd", "fr", "fdr")
SYNONYMS = str.maketrans("243", "-1~", " \t|")


@dataclass
class _Pla:
    counts: dict[str, int] = field(default_factory=dict)
    words: dict[str, list[str]] = field(default_factory=dict)
    cubes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def read_pla(source: str, lines: Iterable[str]) -> Table:
    pla = _parse(source, lines)
    inputs = pla.counts[".i"]
    names = pla.words.get(".ilb") or [f"x{at}" for at in range(inputs)]
    label = next(n for n in ("label", *(f"label_{k}" for k in range(inputs))) if n not in names)
    if not len(names) == len(set(names)) == inputs:
        raise InputError(f"{source}: .ilb must give {inputs} different names, one for each input")
    bits, outputs = _minterms(source, pla)
    # Espresso's default is fd, but examples for learning list their zeros and often omit `.type`.
    kind = pla.words.get(".type", ["fr" if "0" in pla.outputs else "fd"])[0]
    if "r" not in kind:
        bits, outputs = _complete(source, bits, outputs, kind)
    cares = (outputs == "0") | (outputs == "1")
    bits, values = bits[cares], (outputs[cares] == "1").astype(np.uint8)
    if not len(values):
        raise InputError(f"{source} gives no input a value of 0 or 1")
    _warn_of_conflicts(source, bits, values)
    cells = [pa.chunked_array([column]) for column in (*np.ascontiguousarray(bits.T), values)]
    columns = dict(zip([*names, label], cells, strict=True))
    return Table(source, columns, named=".ilb" in pla.words, raw=True, label=label)


def _parse(source: str, lines: Iterable[str]) -> _Pla:
    pla = _Pla()
    for number, line in enumerate(lines, 1):
        text = line.partition("#")[0].strip()
        if text in (".e", ".end"):
            break
        if text and (fault := (_keyword if text[0] == "." else _cube)(pla, text)):
            raise InputError(f"{source}, line {number} ({text[:40]!r}): {fault}")
        check_shape(source, len(pla.cubes), pla.counts.get(".i", 0))
    if not pla.cubes:
        raise InputError(f"{source} has no rows, such as '0110 1'")
    if pla.counts.get(".p", len(pla.cubes)) != len(pla.cubes):
        raise InputError(
            f"{source} has {len(pla.cubes)} rows where .p promises {pla.counts['.p']}; "
            "restore the file if it was cut short, or else correct .p"
        )
    return pla


def _keyword(pla: _Pla, text: str) -> str | None:
    """Take in a line such as `.i 8`, or say what is wrong with it."""
    key, *words = text.split()
    if key in pla.counts or key in pla.words:
        return f"{key} is given twice"
    if key in COUNTS:
        if not re.fullmatch("0*[1-9][0-9]{0,11}", " ".join(words)):
            return f"{key} needs one whole number above 0"
        pla.counts[key] = int(words[0].lstrip("0"))
    elif key == ".type" and " ".join(words) not in TYPES:
        return f".type must be one of {', '.join(TYPES)}"
    elif key in (".type", ".ilb", ".ob"):
        pla.words[key] = words
    else:
        return "hdlgen reads only the keywords .i, .o, .p, .ilb, .ob, .type and .e"
    if pla.counts.get(".o", 1) != 1:
        return "hdlgen learns one output; save each output as a file of its own"
    return None


def _cube(pla: _Pla, text: str) -> str | None:
    """Take in a line such as `01-0 1`, or say what is wrong with it."""
    if ".i" not in pla.counts:
        return "the number of inputs, as in '.i 8', must come before the rows"
    cube = text.translate(SYNONYMS)
    if len(cube) != pla.counts[".i"] + 1 or not re.fullmatch("[-01]+[-01~]", cube):
        return f"a row needs {pla.counts['.i']} inputs and one output, each 0, 1 or -"
    pla.cubes.append(cube[:-1])
    pla.outputs.append(cube[-1])
    return None


def _minterms(source: str, pla: _Pla) -> tuple[Bits, NDArray[np.str_]]:
    """Spell out each `-` as both 0 and 1."""
    cubes = np.frombuffer("".join(pla.cubes).encode(), np.uint8).reshape(len(pla.cubes), -1)
    free = cubes == ord("-")
    sizes = 1 << np.minimum(free.sum(axis=1), MAX_FREE_INPUTS + 3)
    if sizes.sum() - len(sizes) > 4 << MAX_FREE_INPUTS:
        raise InputError(
            f"{source}: its '-' inputs stand for more than the limit of {4 << MAX_FREE_INPUTS:,} "
            "minterms; list a sample of them"
        )
    check_shape(source, int(sizes.sum()), cubes.shape[1])
    bits = np.repeat((cubes == ord("1")).astype(np.uint8), sizes, axis=0)
    counter = np.arange(len(bits)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    for at in np.flatnonzero(free.any(axis=0))[::-1]:
        rows = np.repeat(free[:, at], sizes)
        bits[rows, at] = counter[rows] & 1
        counter[rows] >>= 1
    outputs = np.repeat(np.array(pla.outputs), sizes)
    if free.any():
        # Cubes overlap freely, and that must not weigh a minterm twice.
        fresh = ~_keys(bits).assign(output=outputs).duplicated().to_numpy()
        return bits[fresh], outputs[fresh]
    return bits, outputs


def _complete(
    source: str, bits: Bits, outputs: NDArray[np.str_], kind: str
) -> tuple[Bits, NDArray[np.str_]]:
    """The whole truth table of a function that is 0 wherever the file says nothing."""
    inputs = bits.shape[1]
    if inputs > MAX_FREE_INPUTS:
        raise InputError(
            f"{source} is of type {kind}, which is 0 wherever it lists nothing, and {inputs} "
            f"inputs are beyond the limit of {MAX_FREE_INPUTS} for that; list examples of both "
            "outputs under '.type fr'"
        )
    places = np.arange(inputs, dtype=np.uint32)[::-1]
    table = np.full(1 << inputs, "0")
    for value in "1-" if kind == "fd" else "1":
        table[bits[outputs == value] @ (1 << places)] = value
    every = np.arange(1 << inputs, dtype=np.uint32)[:, None] >> places & 1
    return every.astype(np.uint8), table


def _keys(bits: Bits) -> pd.DataFrame:
    return pd.DataFrame({"minterm": [row.tobytes() for row in np.packbits(bits, axis=1)]})


def _warn_of_conflicts(source: str, bits: Bits, values: Bits) -> None:
    distinct = _keys(bits).assign(value=values).drop_duplicates()
    if conflicts := distinct["minterm"].duplicated().sum():
        log.warning("%s gives %d minterms as both 0 and 1", source, conflicts)

"""The BLIF format, for networks of LUTs."""

from functools import cache
from graphlib import TopologicalSorter

from hdlgen.errors import InputError
from hdlgen.logic.luts import LutNetwork, Table

MOST_TABLE_INPUTS = 6


def to_blif(network: LutNetwork, model: str, comment: str) -> bytes:
    inputs, outputs = (len(s) - len(network.starts) for s in (network.input_names, network.outputs))
    # A port's symbol ends in [bit], so it can't be taken for the name of a latch or a table.
    inner = range(1 + inputs, network.first_table + len(network.tables))
    names = ["false", *network.input_names[:inputs], *(f"n{node}" for node in inner)]
    copies = [("false", Table((), 0))] * (0 in network.outputs)
    for node, name in zip(network.outputs, network.output_names[:outputs], strict=False):
        if node >= network.first_table and names[node] not in network.output_names:
            names[node] = name
        else:
            copies.append((name, Table((node,), 0b10)))
    lines = [f"# {comment}", f".model {model}"]
    lines += [" ".join([".inputs", *network.input_names[:inputs]])]
    lines += [" ".join([".outputs", *network.output_names[:outputs]])]
    latches = zip(network.outputs[outputs:], inner, network.starts, strict=False)
    lines += [f".latch {names[source]} {names[own]} {start}" for source, own, start in latches]
    for name, table in [*zip(names[network.first_table :], network.tables, strict=True), *copies]:
        lines += [" ".join([".names", *(names[node] for node in table.inputs), name])]
        lines += [f"{cube} 1".lstrip() for cube in _cubes(table.entries, len(table.inputs))]
    return "\n".join([*lines, ".end", ""]).encode()


def _cubes(entries: int, inputs: int) -> list[str]:
    """Patterns that cover the ones of a table, with a dash for an input that doesn't matter."""
    if not entries or not inputs:
        return [""] * entries
    high, low = divmod(entries, 1 << (1 << inputs - 1))
    parts = {"-": high & low, "0": low & ~high, "1": high & ~low}
    return [cube + last for last, part in parts.items() for cube in _cubes(part, inputs - 1)]


def from_blif(data: bytes, source: str = "the BLIF file") -> LutNetwork:
    try:
        return _parse(data.decode().replace("\r", "").replace("\\\n", " "))
    except (ValueError, LookupError) as error:
        raise InputError(f"{source} is damaged: {error!r}") from None


def _parse(text: str) -> LutNetwork:
    ports: dict[str, list[str]] = {
        keyword: [] for keyword in (".model", ".inputs", ".outputs", ".latch", ".end")
    }
    reads: dict[str, list[str]] = {}
    covers: dict[str, list[list[str]]] = {}
    name = ""
    for words in filter(None, (line.partition("#")[0].split() for line in text.splitlines())):
        if words[0] == ".names":
            name = words[-1]
            reads[name], covers[name] = words[1:-1], []
        elif words[0].startswith("."):
            ports[words[0]] += words[1:]
        else:
            covers[name].append(words)
    sources, latches, starts = (ports[".latch"][field::3] for field in range(3))
    nodes = {name: node for node, name in enumerate(ports[".inputs"] + latches, 1)}
    tables = []
    for name in TopologicalSorter(reads).static_order():
        if name not in nodes:
            inputs = tuple(nodes[read] for read in reads[name])
            tables.append(Table(inputs, _entries(covers[name], len(inputs))))
            nodes[name] = 1 + len(nodes)
    ins, outs = ((*ports[side], *[""] * len(latches)) for side in (".inputs", ".outputs"))
    outputs = tuple(nodes[name] for name in ports[".outputs"] + sources)
    return LutNetwork(ins, tuple(tables), outputs, outs, tuple(map(int, starts)))


def _entries(cover: list[list[str]], inputs: int) -> int:
    """A cover lists either the ones of a table or its zeros."""
    if inputs > MOST_TABLE_INPUTS:
        raise ValueError(f"a table has {inputs} inputs")
    listed = 0
    for *cube, _ in cover:
        listed |= _matches("".join(cube))
    return listed ^ _matches("-" * inputs) if cover and cover[0][-1] == "0" else listed


@cache
def _matches(cube: str) -> int:
    if not cube:
        return 1
    low = _matches(cube[:-1])
    high = low << (1 << len(cube) - 1)
    return {"0": low, "1": high, "-": low | high}[cube[-1]]

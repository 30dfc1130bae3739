"""Show the logic of circuit.aig or of one block: equations, a drawing, ignored inputs, DIMACS."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.artifacts.saving import write_file
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import add_seconds_flag, open_design
from hdlgen.cli.table_flags import add_reading_flags, table_options
from hdlgen.cli.table_output import check_output
from hdlgen.errors import InputError, UndecidedError, listed

if TYPE_CHECKING:
    from hdlgen.circuit import Circuit
    from hdlgen.formal.parts import Part

MOST_ANDS_WRITTEN, MOST_ANDS_DRAWN = 2_000, 600
PICTURES = (".svg", ".png", ".pdf", ".dot")
SMALLER = "choose a smaller part with --block NAME or --block NAME.K"

Section = tuple[list[str], dict[str, Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("data", metavar="DATA", type=Path, nargs="?", help="a table, for --row")
    parser.add_argument("--row", type=int, metavar="N", help="show the values for this row, from 0")
    parser.add_argument(
        "--block", metavar="NAME[.K]", help="one block, or its output K (default: the whole AIG)"
    )
    parser.add_argument(
        "--draw", type=Path, metavar="FILE", help=f"write a drawing: {', '.join(PICTURES)}"
    )
    parser.add_argument("--dimacs", type=Path, metavar="FILE", help="write the gates as CNF")
    parser.add_argument(
        "--class", dest="wanted", metavar="NAME", help="for --dimacs, also demand this class"
    )
    add_seconds_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.formal.parts import block_part, whole

    _check_flags(args)
    _, design = open_design(args)
    circuit = design.circuit
    part = block_part(circuit, args.block) if args.block else whole(design)
    size = {"ands": part.aig.ands, "levels": part.aig.levels}
    title = (
        "The classifier of circuit.aig, from its features" if circuit.front_end else "circuit.aig"
    )
    title = f"{args.block} synthesised alone" if args.block else title
    values, files = _values(args, circuit, part), _files(args, circuit, part)
    sections: list[Section] = [
        ([f"{title}: {size['ands']:,} ANDs, {size['levels']} levels"], size),
        ([], {}) if args.block else _blocks(circuit),
        _equations(part),
        _ignored(part, args.seconds),
        values,
        files,
    ]
    data = {key: value for _, entries in sections for key, value in entries.items()}
    text = "\n\n".join("\n".join(lines) for lines, _ in sections if lines)
    return Outcome(text, data, UndecidedError.exit_code * bool(data["undecided_bits"]))


def _check_flags(args: argparse.Namespace) -> None:
    if (args.data is None) != (args.row is None):
        raise InputError("values need both a table and a row: hdlgen logic DIR DATA --row N")
    if args.wanted is not None and (args.block or not args.dimacs):
        raise InputError("--class goes with --dimacs FILE for the whole circuit, without --block")
    if args.draw and args.draw.suffix.lower() not in PICTURES:
        raise InputError(f"--draw {args.draw} must end in one of {listed(PICTURES)}")
    check_output(args.draw, args.folder, args.data, flag="--draw")
    check_output(args.dimacs, args.folder, args.data, flag="--dimacs")


def _blocks(circuit: "Circuit") -> Section:
    from hdlgen.circuit.cost import ANDS

    blocks = [
        {
            "name": block.name,
            "kind": block.__struct_config__.tag,
            "outputs": len(wires),
            "estimated_ands": round(block.cost(circuit.input_ranges(block), ANDS)),
        }
        for block, wires in zip(circuit.blocks, circuit.block_wires, strict=True)
    ]
    line = "  {name}: {kind}, {outputs:,} out, about {estimated_ands:,} ANDs"
    return ["Blocks, for --block:", *(line.format(**block) for block in blocks)], {"blocks": blocks}


def _equations(part: "Part") -> Section:
    from hdlgen.logic.readable import equations

    if part.aig.ands > MOST_ANDS_WRITTEN:
        limit = f"Equations are written for up to {MOST_ANDS_WRITTEN:,} ANDs; {SMALLER}."
        return [limit], {"equations": None}
    lines = equations(part.aig)
    return ["Equations (! not, & and, | or):", *(f"  {x}" for x in lines)], {"equations": lines}


def _ignored(part: "Part", seconds: float) -> Section:
    from hdlgen.synth.ports import symbols

    bits, undecided = part.ignored_bits(seconds)
    ignored = set(bits)
    ports = [port for port in part.inputs if ignored.issuperset(symbols([port]))]
    names, covered = [port.name for port in ports], set(symbols(ports))
    lines = [f"Inputs that it ignores (proved): {', '.join(names) or 'none'}"]
    if others := [bit for bit in bits if bit not in covered]:
        lines.append(f"Other bits that it ignores: {', '.join(others)}")
    if undecided:
        lines.append(f"Unknown, as time ran out (see --seconds): {listed(undecided)}")
    return lines, {"ignored_inputs": names, "ignored_bits": bits, "undecided_bits": undecided}


def _values(args: argparse.Namespace, circuit: "Circuit", part: "Part") -> Section:
    from hdlgen.constraints.properties import require_row
    from hdlgen.data.reading import read_rows

    if args.data is None:
        return [], {}
    rows = read_rows(args.data, circuit, table_options(args), row=args.row).features
    require_row(args.row, len(rows), args.data)
    inputs, outputs = part.values(circuit, circuit.encoding.encode(rows.iloc[[args.row]])[0])
    lines = [
        f"  {side}: {', '.join(f'{name} = {code}' for name, code in values.items())}"
        for side, values in (("in", inputs), ("out", outputs))
    ]
    return [f"Codes for row {args.row}:", *lines], {"inputs": inputs, "outputs": outputs}


def _files(args: argparse.Namespace, circuit: "Circuit", part: "Part") -> Section:
    from hdlgen.formal.language import class_index

    files, code = {}, None
    if args.wanted is not None:
        code = class_index(args.wanted, circuit.class_output("--class"))
    if args.dimacs:
        files[args.dimacs] = part.dimacs(code)
    if args.draw:
        files[args.draw] = _drawing(part, args.draw.suffix.lower())
    for path, data in files.items():
        write_file(path, data)
    return [f"Wrote {path}" for path in files], {"files": list(files)}


def _drawing(part: "Part", suffix: str) -> bytes:
    from hdlgen.logic.readable import to_dot
    from hdlgen.tools import find_tool, run_tool
    from hdlgen.tools.running import scratch_folder

    if suffix == ".dot":
        return to_dot(part.aig).encode()
    if part.aig.ands > MOST_ANDS_DRAWN:
        raise InputError(
            f"{part.aig.ands:,} ANDs are too many to draw, as the limit is {MOST_ANDS_DRAWN}; "
            f"{SMALLER}, or write a .dot file"
        )
    dot = find_tool("dot", "install Graphviz (apt install graphviz), or write a .dot file")
    with scratch_folder({"in.dot": to_dot(part.aig)}) as folder:
        run_tool([dot, f"-T{suffix[1:]}", "-opicture", "in.dot"], folder, seconds=300)
        return (folder / "picture").read_bytes()

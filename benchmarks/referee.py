"""Score a binary AIGER file on labelled rows, using nothing of the tool that made it.

    python benchmarks/referee.py CIRCUIT.aig TEST.csv       integer-coded table, label last
    python benchmarks/referee.py CIRCUIT.aig TEST.pla[.xz]  one-output PLA

With a table, inputs are matched by symbol, `column[bit]` (bit 0 is the lowest; a one-bit port may
be plain `column`), and the outputs `label[bit]` give the class number. With a PLA, inputs are
matched by position and the first output is the answer. Prints one line of JSON.
"""

import csv
import json
import lzma
import re
import sys
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class Circuit:
    input_count: int
    outputs: list[int]
    gates: list[tuple[int, int]]
    symbols: dict[str, list[str]]
    latches: list[tuple[int, int]]  # each one's next-state literal, and its value at the start


def read_delta(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def read_aiger(path: Path, clocked: bool = False) -> Circuit:
    with path.open("rb") as stream:
        magic, *counts = stream.readline().split()
        _, input_count, latch_count, output_count, gate_count = map(int, counts[:5])
        if magic != b"aig" or (latch_count and not clocked):
            sys.exit(f"{path}: expected a binary AIGER file{'' if clocked else ' with no latches'}")
        lines = [[*map(int, stream.readline().split()), 0] for _ in range(latch_count)]
        latches = [(line[0], line[1]) for line in lines]
        outputs = [int(stream.readline()) for _ in range(output_count)]
        gates = []
        for index in range(gate_count):
            left = 2 * (input_count + latch_count + 1 + index) - read_delta(stream)
            gates.append((left, left - read_delta(stream)))
        symbols = {}
        for line in stream:
            if line.startswith(b"c"):
                break
            position, *names = line.decode().split()
            symbols[position] = names
    return Circuit(input_count, outputs, gates, symbols, latches)


def pack(bits: Iterable[str]) -> int:
    """Hold one bit per row in a single integer, row 0 lowest."""
    return int("".join(bits)[::-1], 2)


def simulate(circuit: Circuit, inputs: list[int], rows: int) -> list[int]:
    ones = (1 << rows) - 1
    values = [0, *inputs]

    def literal(code: int) -> int:
        return values[code >> 1] ^ (ones if code & 1 else 0)

    for left, right in circuit.gates:
        values.append(literal(left) & literal(right))
    return [literal(code) for code in circuit.outputs]


def levels(circuit: Circuit) -> int:
    depth = [0] * (circuit.input_count + 1)
    for left, right in circuit.gates:
        depth.append(1 + max(depth[left >> 1], depth[right >> 1]))
    return max(depth[code >> 1] for code in circuit.outputs)


def port_bit(circuit: Circuit, position: str, ports: Container[str]) -> tuple[str, int] | None:
    """Find which bit of which of these ports an input or output is, under any of its names."""
    for symbol in circuit.symbols.get(position, []):
        match = re.fullmatch(r"(.+)\[(\d+)\]", symbol)
        name, bit = (match[1], int(match[2])) if match else (symbol, 0)
        if name in ports:
            return name, bit
    return None


def pack_column(name: str, cells: Sequence[str], width: int) -> list[int]:
    """Pack each bit of a column, in two's complement if it has negative codes."""
    codes = {cell: int(cell) for cell in set(cells)}
    low, high = min(codes.values()), max(codes.values())
    floor = -(2 ** (width - 1)) if low < 0 else 0
    if low < floor or high >= floor + 2**width:
        sys.exit(f"{name} runs from {low} to {high}, which its {width}-bit port can't hold")
    digits = {cell: f"{code % 2**width:0{width}b}"[::-1] for cell, code in codes.items()}
    text = "".join(map(digits.get, cells))
    return [pack(text[bit::width]) for bit in range(width)]


def run_table(circuit: Circuit, path: Path) -> tuple[list[int], list[int]]:
    with path.open(newline="") as stream:
        header, *rows = (tuple(map(sys.intern, row)) for row in csv.reader(stream) if row)
    *features, labels = zip(*rows, strict=True)
    columns = dict(zip(header[:-1], features, strict=True))
    wires = [port_bit(circuit, f"i{index}", columns) for index in range(circuit.input_count)]
    if None in wires:
        sys.exit(f"input {wires.index(None)} has no symbol that names a column of {path}")
    widths = {name: bit + 1 for name, bit in sorted(wires)}
    packed = {name: pack_column(name, columns[name], width) for name, width in widths.items()}
    words = simulate(circuit, [packed[name][bit] for name, bit in wires], len(rows))
    answers = [port_bit(circuit, f"o{index}", ["label"]) for index in range(len(words))]
    if not any(answers):
        sys.exit("the circuit has no output named label")
    predicted = [0] * len(rows)
    for answer, word in zip(answers, words, strict=True):
        if answer:
            predicted = [
                value | (word >> row & 1) << answer[1] for row, value in enumerate(predicted)
            ]
    return predicted, [int(label) for label in labels]


def run_pla(circuit: Circuit, path: Path) -> tuple[list[int], list[int]]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt") as stream:
        rows = [line.split() for line in stream if line[0] in "01"]
    inputs = [pack(column) for column in zip(*(row[0] for row in rows), strict=True)]
    if len(inputs) != circuit.input_count:
        sys.exit(f"{path} has {len(inputs)} inputs, the circuit {circuit.input_count}")
    word = simulate(circuit, inputs, len(rows))[0]
    return [word >> row & 1 for row in range(len(rows))], [int(row[1]) for row in rows]


def accuracies(predicted: list[int], labels: list[int]) -> dict[str, float]:
    hits = [label for guess, label in zip(predicted, labels, strict=True) if guess == label]
    recalls = [hits.count(label) / labels.count(label) for label in set(labels)]
    return {
        "rows": len(labels),
        "accuracy": round(100 * len(hits) / len(labels), 2),
        "balanced_accuracy": round(100 * sum(recalls) / len(recalls), 2),
    }


def score(circuit_path: Path, data_path: Path) -> dict[str, float]:
    circuit = read_aiger(circuit_path)
    run = run_pla if ".pla" in data_path.suffixes else run_table
    return {
        "ands": len(circuit.gates),
        "levels": levels(circuit),
        **accuracies(*run(circuit, data_path)),
    }


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(score(Path(sys.argv[1]), Path(sys.argv[2]))))

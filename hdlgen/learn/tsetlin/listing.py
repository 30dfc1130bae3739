"""A circuit's clauses for people: in the columns' names and units, as words, or as pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdlgen.circuit import (
    Builder,
    Circuit,
    ClassOutput,
    Clauses,
    Members,
    NumberColumn,
    Override,
    PatchClause,
    PatchClauses,
    TextColumn,
    Thresholds,
    WeightedSums,
)
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.phrases import number_text, wire_phrase
from hdlgen.learn.binarize import ColumnTest
from hdlgen.learn.tsetlin.clause_sums import CLAUSES, METHOD, VOTES
from hdlgen.learn.tsetlin.inputs import Inputs
from hdlgen.learn.tsetlin.pictures import Tile, sheet, tile

PICTURES_A_LINE = 10
MOST_PICTURED_SUMS = 50


@dataclass(frozen=True)
class LiteralFormatter:
    """Literals in words and pictures. Literal 2i is bit i of a patch, and 2i + 1 its negation."""

    inputs: Inputs

    @cached_property
    def _phrases(self) -> list[str]:
        encoding, tests = self.inputs.encoding, self.inputs.tests
        if encoding.image:
            bits = tests[: self.inputs.geometry.patch_bits]
            return [self._pixel(test, sign) for test in bits for sign in (">=", "<")]
        builder = Builder(encoding)
        wires = self.inputs.add_bits(builder, range(len(tests)))
        circuit = builder.finish(METHOD, builder.constant(0), ClassOutput((0,)))
        return [wire_phrase(circuit, wire, negated) for wire in wires for negated in (False, True)]

    @property
    def _patch(self) -> tuple[int, int, int]:
        geometry = self.inputs.geometry
        return geometry.patch_height, geometry.patch_width, geometry.channels // self.inputs.levels

    def _pixel(self, test: ColumnTest, sign: str) -> str:
        column = self.inputs.encoding.columns[test.port]
        assert isinstance(column, NumberColumn)
        place = np.unravel_index(test.port, self._patch)[: 2 + (self._patch[2] > 1)]
        return f"[{','.join(map(str, place))}] {sign} {number_text(column.value(test.code))}"

    def phrases(self, literals: Sequence[int]) -> list[str]:
        return [self._phrases[literal] for literal in literals]

    def clause(self, clause: PatchClause) -> str:
        text = " and ".join(self.phrases(clause.literals))
        if not self.inputs.geometry.slides:
            return text
        return "in a patch at rows {}-{}, columns {}-{}: {}".format(
            *clause.rows, *clause.columns, text
        )

    def picture(self, literals: Sequence[int]) -> Tile:
        levels = self.inputs.levels
        return tile((n // 2 // levels * 2 + n % 2 for n in literals), self._patch)


def clause_files(inputs: Inputs, circuit: Circuit) -> Mapping[str, bytes]:
    """`clauses.txt`, and for images `clauses.png`, for a machine's circuit or a pruned one."""
    blocks, formatter = {block.name: block for block in circuit.blocks}, LiteralFormatter(inputs)
    clauses, votes = _clauses(blocks.get(CLAUSES), circuit, inputs), blocks[VOTES]
    assert isinstance(votes, WeightedSums)
    titles, rule = _meaning(circuit)
    lines, pictures = [_lengths(clauses), rule, *_fills(circuit)], []
    if any(isinstance(block, Override) for block in circuit.blocks):
        lines.append("The build's rules overrule these votes.")
    for title, terms, bias in zip(titles, votes.terms, votes.biases, strict=True):
        ranked = sorted(((w, clauses[at]) for at, w in terms), key=lambda vote: -vote[0])
        lines += ["", f"Votes for {title}", *([f"{bias:+7d}  always"] if bias else [])]
        lines += [f"{weight:+7d}  {formatter.clause(clause)}" for weight, clause in ranked]
        strongest = sorted(ranked, key=lambda vote: -abs(vote[0]))
        for side, sign in ("for", 1), ("against", -1):
            shown = [vote for vote in strongest if vote[0] * sign > 0][:PICTURES_A_LINE]
            pictures.append((f"{side} {title}", shown))
    files = {"clauses.txt": "\n".join([*lines, ""]).encode()}
    if inputs.encoding.image:
        files["clauses.png"] = sheet(
            [
                (title, [(f"{weight:+d}", formatter.picture(c.literals)) for weight, c in shown])
                for title, shown in pictures[: 2 * MOST_PICTURED_SUMS]
            ]
        )
    return files


def _clauses(block: object, circuit: Circuit, inputs: Inputs) -> Sequence[PatchClause]:
    """The block's clauses, over the machine's own bits."""
    if not isinstance(block, Clauses):
        return block.clauses if isinstance(block, PatchClauses) else ()
    # A build's rules can add flag ports, which moves the later ones.
    ports, wires = circuit.encoding.ports, inputs.encoding.wires
    numbers = {test: number for number, test in enumerate(inputs.tests)}
    tests = (_test_behind(circuit, wire) for wire in block.inputs)
    bits = [numbers[test._replace(port=wires[ports[test.port].name])] for test in tests]
    renumbered = (tuple(2 * bits[n >> 1] + (n & 1) for n in clause) for clause in block.clauses)
    return [PatchClause(literals, (0, 0), (0, 0)) for literals in renumbered]


def _test_behind(circuit: Circuit, wire: int) -> ColumnTest:
    match circuit.driver(wire):
        case Thresholds() as block, index:
            return ColumnTest(block.inputs[index], block.thresholds[index])
        case Members() as block, index:
            return ColumnTest(block.inputs[index], block.sets[index][0], equals=True)
    return ColumnTest(wire, 1)


def _lengths(clauses: Sequence[PatchClause]) -> str:
    lengths = [len(clause.literals) for clause in clauses] or [0]
    return (
        f"The circuit has {len(clauses):,} clauses. Their mean length is {np.mean(lengths):.1f} "
        f"literals and the largest {max(lengths)}."
    )


def _meaning(circuit: Circuit) -> tuple[list[str], str]:
    """What each sum votes for, and how the sums give the answer."""
    output = circuit.output
    if not isinstance(output, ClassOutput):
        most = f" (at most {circuit.output_range.high})"
        # Six digits of a large offset, such as a date's, could hide every vote.
        finest = min(output.scale, abs(output.offset) or 1.0)
        offset = number_text(round(output.offset, 5 - math.floor(math.log10(finest))))
        rule = f"The value is {offset}, plus {output.scale:.6g} for each vote{most}."
        return [output.column or "the value"], rule
    if len(output.classes) == 2:
        first, second = output.names
        decision = find_decision(circuit)
        assert decision
        enough = f"{decision.threshold} or more"  # 1, unless a wanted recall has moved it
        return [second], f"The answer is {second} if the votes add up to {enough}, else {first}."
    return output.names, "The class with most votes wins; the first listed wins a tie."


def _fills(circuit: Circuit) -> list[str]:
    """What the tests of a column see where its cell is missing."""
    return [
        f"A missing {column.name} counts as "
        + (
            f"{number_text(column.value(column.fill))}."
            if isinstance(column, NumberColumn)
            else f"{column.categories[column.fill]}."
        )
        for column in circuit.encoding.columns
        if not isinstance(column, TextColumn) and column.flag and column.domain.high
    ]

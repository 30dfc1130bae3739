"""A trained machine as sums of its distinct, simplified clauses, and their circuit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hdlgen.circuit import (
    Builder,
    Circuit,
    ClassOutput,
    Clauses,
    Output,
    PatchClause,
    PatchClauses,
    Requantise,
    WeightedSums,
)
from hdlgen.learn.binarize import ColumnTest
from hdlgen.learn.tsetlin.inputs import Inputs
from hdlgen.learn.tsetlin.machine import Machine
from hdlgen.learn.tsetlin.patches import Geometry

METHOD = "tsetlin"
CLAUSES, VOTES = "clauses", "votes"  # the blocks' names


@dataclass(frozen=True)
class ClauseSums:
    """Sums of weighted clauses: one for each class, or a single one for two classes or a value.

    A table's clause is a patch with one place. A value is clipped to `ceiling`, if there is one.
    """

    sums: Sequence[dict[PatchClause, int]]
    biases: Sequence[int]
    ceiling: int | None = None

    @property
    def clauses(self) -> list[PatchClause]:
        return list(dict.fromkeys(clause for votes in self.sums for clause in votes))


def clause_sums(machine: Machine, inputs: Inputs) -> ClauseSums:
    """Drop empty and contradictory clauses, shorten the rest, and merge those that are equal."""
    geometry, tests = inputs.geometry, _patch_tests(inputs)
    two_sided, voters = machine.classes == 2, machine.voters()
    sums: list[Counter[PatchClause]] = [Counter() for _ in range(len(voters) - two_sided)]
    biases = [0] * len(sums)
    for index, (clauses, weights, bias) in enumerate(voters):
        # Two classes need only the second one's lead over the first.
        side, sign = (0, 2 * index - 1) if two_sided else (index, 1)
        biases[side] += sign * bias
        for literals, weight in zip(clauses, weights, strict=True):
            clause = _simplified(literals, tests, geometry) if literals else None
            if clause and clause.literals:
                sums[side][clause] += sign * weight
            elif clause:  # it only names places, and some patch is always there
                biases[side] += sign * weight
    kept = [{clause: weight for clause, weight in votes.items() if weight} for votes in sums]
    return ClauseSums(kept, biases, None if machine.classes else machine.threshold)


def _patch_tests(inputs: Inputs) -> Sequence[ColumnTest]:
    """A test for each feature of a patch. Its row and column count as ports -1 and -2."""
    geometry = inputs.geometry
    if not geometry.slides:
        return inputs.tests
    tests = [ColumnTest(*divmod(bit, inputs.levels)) for bit in range(geometry.patch_bits)]
    tests += [ColumnTest(-1, row) for row in range(1, geometry.rows)]
    return tests + [ColumnTest(-2, column) for column in range(1, geometry.columns)]


def _simplified(
    literals: Iterable[int], tests: Sequence[ColumnTest], geometry: Geometry
) -> PatchClause | None:
    kept = essential_literals(literals, tests)
    if kept is None:
        return None
    places = {-1: [0, geometry.rows - 1], -2: [0, geometry.columns - 1]}
    for literal in kept:
        port, code, _ = tests[literal >> 1]
        if port in places:
            places[port][literal & 1] = code - (literal & 1)
    (top, bottom), (left, right) = places.values()
    pixels = tuple(literal for literal in kept if literal >> 1 < geometry.patch_bits)
    return PatchClause(pixels, (top, bottom), (left, right))


def essential_literals(literals: Iterable[int], tests: Sequence[ColumnTest]) -> list[int] | None:
    """The literals that no other one implies, or None if they can't all be true.

    The tests of one port are all equalities or all thresholds, and are numbered in rising order.
    """
    by_port: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for literal in sorted(literals):
        by_port[tests[literal >> 1].port][literal & 1].append(literal)
    kept: list[int] = []
    for passed, failed in by_port.values():
        if tests[(passed or failed)[0] >> 1].equals:
            if len(passed) > 1 or (passed and passed[0] + 1 in failed):
                return None
            kept += passed or failed
        elif passed and failed and failed[0] <= passed[-1] + 1:
            return None
        else:
            kept += passed[-1:] + failed[:1]
    return sorted(kept)


def add_clauses(builder: Builder, inputs: Inputs, clauses: Sequence[PatchClause]) -> list[int]:
    """Add the clauses and the tests that they read, and return the clauses' wires."""
    if not clauses:
        return []
    return (_add_sliding if inputs.geometry.slides else _add_fixed)(builder, inputs, clauses)


def _add_fixed(builder: Builder, inputs: Inputs, clauses: Sequence[PatchClause]) -> list[int]:
    read = sorted({literal >> 1 for clause in clauses for literal in clause.literals})
    place = {test: index for index, test in enumerate(read)}
    renumbered = (tuple(2 * place[n >> 1] + (n & 1) for n in c.literals) for c in clauses)
    return builder.add(CLAUSES, Clauses(tuple(renumbered)), inputs.add_bits(builder, read))


def _add_sliding(builder: Builder, inputs: Inputs, clauses: Sequence[PatchClause]) -> list[int]:
    height, width, channels, *patch = inputs.geometry
    block = PatchClauses((height, width, channels), (patch[0], patch[1]), tuple(clauses))
    read = block.read_bits()
    wires = np.full(read.size, 0 if read.all() else builder.constant(0))
    wires[read] = inputs.add_bits(builder, np.flatnonzero(read).tolist())
    return builder.add(CLAUSES, block, wires)


def to_circuit(model: ClauseSums, inputs: Inputs, output: Output) -> Circuit:
    builder, clauses = Builder(inputs.encoding), model.clauses
    place = {clause: index for index, clause in enumerate(clauses)}
    terms = tuple(tuple((place[c], weight) for c, weight in row.items()) for row in model.sums)
    sums = WeightedSums(terms, tuple(model.biases))
    votes = builder.add(VOTES, sums, add_clauses(builder, inputs, clauses))
    if isinstance(output, ClassOutput):
        result = builder.decide(votes) if len(output.classes) > 1 else builder.constant(0)
    elif model.ceiling is not None and builder.ranges[votes[0]].high > model.ceiling:
        result = builder.add("clip", Requantise((0,), (0,), (model.ceiling,)), votes)[0]
    else:
        result = votes[0]
    return builder.finish(METHOD, result, output)

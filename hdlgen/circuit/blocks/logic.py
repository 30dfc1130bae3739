"""Blocks from bits to bits: clauses and look-up tables."""

from collections.abc import Sequence

import msgspec
import numpy as np

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.conjunctions import share_literals
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT, Range


def _packed_literals(bits: Values) -> Values:
    """Each bit and then its negation, eight table rows to a byte."""
    packed = np.packbits(bits.astype(np.uint8, copy=False), axis=-1)
    return np.stack([packed, ~packed], axis=1).reshape(2 * len(bits), packed.shape[-1])


class Clauses(Block, frozen=True, tag="clauses"):
    """Output k is the AND of the literals in `clauses[k]`, so an empty clause is 1.

    Literal 2i is input i, and 2i + 1 is its negation.
    """

    clauses: tuple[tuple[int, ...], ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_bits(inputs)
        self.require_indices((item for clause in self.clauses for item in clause), 2 * len(inputs))
        return [BIT] * len(self.clauses)

    def evaluate(self, inputs: Values) -> Values:
        literals = _packed_literals(inputs)
        true = [np.bitwise_and.reduce(literals[list(clause)]) for clause in self.clauses]
        return np.unpackbits(np.array(true), axis=1, count=inputs.shape[1])

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        pairs, clauses = share_literals(self.clauses, len(inputs))
        return sum(costs.conjunction(len(clause)) for clause in [*pairs, *set(clauses)])


class PatchClause(msgspec.Struct, frozen=True, array_like=True):
    """Literals over one patch's bits, and the first and last place of the patch's top left."""

    literals: tuple[int, ...]
    rows: tuple[int, int]
    columns: tuple[int, int]


class PatchClauses(Block, frozen=True, tag="patch_clauses"):
    """Convolutional clauses: output k is 1 if `clauses[k]` holds at any of its places.

    The inputs are an image of (height, width, channels) bits in row-major order, and a patch's
    bits are numbered in the same way. Literal 2i is the patch's bit i, and 2i + 1 its negation.
    """

    image: tuple[int, int, int]
    patch: tuple[int, int]
    clauses: tuple[PatchClause, ...]

    def place(self, literal: int) -> tuple[int, int, int]:
        """The row, column and channel, within a patch, of a literal's bit."""
        pixel, channel = divmod(literal >> 1, self.image[2])
        return (*divmod(pixel, self.patch[1]), channel)

    def read_bits(self) -> Values:
        """For each of the inputs, whether some clause reads it."""
        read = np.zeros(self.image, bool)
        for clause in self.clauses:
            (top, bottom), (left, right) = clause.rows, clause.columns
            for row, column, channel in map(self.place, clause.literals):
                read[top + row : bottom + row + 1, left + column : right + column + 1, channel] = 1
        return read.ravel()

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        (height, width, channels), (patch_height, patch_width) = self.image, self.patch
        self.require_bits(inputs)
        self.require(min(*self.image, *self.patch) > 0, "sizes must be positive")
        self.require(len(inputs) == height * width * channels, "the inputs must fill the image")
        for clause in self.clauses:
            self.require_indices(clause.literals, 2 * patch_height * patch_width * channels)
            self.require(
                0 <= clause.rows[0] <= clause.rows[1] <= height - patch_height
                and 0 <= clause.columns[0] <= clause.columns[1] <= width - patch_width,
                "a patch lies outside the image",
            )
        return [BIT] * len(self.clauses)

    def evaluate(self, inputs: Values) -> Values:
        planes = _packed_literals(inputs).reshape(*self.image, 2, -1)
        true = []
        for clause in self.clauses:
            (top, bottom), (left, right) = clause.rows, clause.columns
            matches = np.full((bottom - top + 1, right - left + 1, planes.shape[-1]), 255, np.uint8)
            for literal in clause.literals:
                row, column, channel = self.place(literal)
                window = planes[top + row : bottom + row + 1, left + column : right + column + 1]
                matches &= window[:, :, channel, literal & 1]
            true.append(np.bitwise_or.reduce(matches, axis=(0, 1)))
        return np.unpackbits(np.array(true), axis=1, count=inputs.shape[1])

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return costs.gate * sum(
            len(clause.literals)
            * (clause.rows[1] - clause.rows[0] + 1)
            * (clause.columns[1] - clause.columns[0] + 1)
            for clause in self.clauses
        )


class LutLayer(Block, frozen=True, tag="lut_layer"):
    """Output k is bit a of `tables[k]`, where the inputs `taps[k]` spell a, lowest bit first."""

    taps: tuple[tuple[int, ...], ...]
    tables: tuple[int, ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require_bits(inputs)
        self.require(len(self.taps) == len(self.tables), "one table for each set of taps")
        for taps, table in zip(self.taps, self.tables, strict=True):
            self.require_indices(taps, len(inputs))
            self.require(len(taps) <= 12, "a table has at most 12 inputs")
            self.require(0 <= table < 1 << (1 << len(taps)), "a table has too many entries")
        return [BIT] * len(self.tables)

    def evaluate(self, inputs: Values) -> Values:
        outputs = np.empty((len(self.tables), inputs.shape[1]), np.uint8)
        for index, (taps, table) in enumerate(zip(self.taps, self.tables, strict=True)):
            entries = np.array([table >> address & 1 for address in range(1 << len(taps))])
            addresses = (1 << np.arange(len(taps))) @ inputs[list(taps)].astype(np.int64)
            outputs[index] = entries[addresses]
        return outputs

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return sum(costs.table(len(taps)) for taps in self.taps)

"""The cost model: the estimated size of each piece of a circuit, in the unit of a budget."""

from dataclasses import dataclass

from hdlgen.circuit.ranges import Range

USUAL_SCORE_WIDTH = 3


@dataclass(frozen=True)
class CostModel:
    """Blocks and learners price everything through one of these. Wires and inverters are free."""

    unit: str
    gate: float  # an AND or an OR of two inputs
    xor: float
    full_adder: float  # each bit that enters a sum needs about one
    half_adder: float
    multiplexer: float  # for each bit
    comparator: float  # for each bit, when neither side is a constant
    flip_flop: float

    def conjunction(self, literals: int) -> float:
        return self.gate * max(0, literals - 1)

    def threshold(self, span: Range, threshold: int) -> float:
        """`x >= threshold` chains the bits of x from the threshold's lowest set bit up."""
        if not span.low < threshold <= span.high:
            return 0
        unsigned = threshold - span.full.low
        return self.conjunction(span.width + 1 - (unsigned & -unsigned).bit_length())

    def table(self, inputs: int) -> float:
        """A truth table with random entries."""
        return self.gate * ((1 << inputs) // 2)

    def selection(self, constants: int) -> float:
        """One bit of a multiplexer, of whose two data inputs this many are constant."""
        return (self.multiplexer, self.gate, 0)[constants]

    def tree_split(self, width: int) -> float:
        """The multiplexers of an average split in a tree with leaves this wide, as measured."""
        return self.gate * (0.5 + 0.85 * width)

    def argmax(self, scores: int, width: int, constants: int = 0) -> float:
        """The index of the largest of some scores, of which `constants` never change."""
        varying = scores - constants
        per_bit = self.comparator * max(0, varying - 1) + self.multiplexer * max(0, varying - 2)
        return width * per_bit + 2 * self.gate * max(0, scores - 2)

    def decision(self, classes: int) -> float:
        """The argmax of scores that are still being learned. Two classes need only a sign."""
        return self.argmax(classes, USUAL_SCORE_WIDTH) if classes > 2 else 0


# The nodes of an AIG. A flip-flop is about six of them in a standard-cell library.
ANDS = CostModel(
    "ANDs", gate=1, xor=3, full_adder=7, half_adder=3, multiplexer=3, comparator=4, flip_flop=6
)

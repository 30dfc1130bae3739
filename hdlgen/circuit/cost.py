"""The cost model: the estimated size of each piece of a circuit, and a budget's unit."""

from dataclasses import dataclass, replace

from hdlgen.circuit.ranges import Range

USUAL_SCORE_WIDTH = 3


@dataclass(frozen=True)
class CostModel:
    """Blocks and learners price everything through one of these. Wires and inverters are free.

    Prices are in gates, whatever the `unit` of the budget, so that a learner's own constants hold
    for every unit. A LUT of k inputs is worth the k - 1 gates that it can absorb.
    """

    unit: str
    gate: float  # an AND or an OR of two inputs
    xor: float
    full_adder: float  # each bit that enters a sum needs about one
    half_adder: float
    multiplexer: float  # for each bit
    comparator: float  # for each bit, when neither side is a constant
    flip_flop: float
    lut_inputs: int | None = None

    @property
    def gates_per_unit(self) -> int:
        return self.lut_inputs - 1 if self.lut_inputs else 1

    def conjunction(self, literals: int) -> float:
        return self.gate * max(0, literals - 1)

    def threshold(self, span: Range, threshold: int) -> float:
        """`x >= threshold` chains the bits of x from the threshold's lowest set bit up."""
        if not span.low < threshold <= span.high:
            return 0
        unsigned = threshold - span.full.low
        return self.conjunction(span.width + 1 - (unsigned & -unsigned).bit_length())

    def register(self, width: int) -> float:
        """Flip-flops that load a word or keep theirs. Clearing them costs no more."""
        return (self.flip_flop + self.multiplexer) * width + self.gate

    def counter(self, width: int) -> float:
        """Flip-flops that count up, or are cleared."""
        return (self.flip_flop + self.half_adder + self.gate) * width

    def table(self, inputs: int) -> float:
        """A truth table with random entries."""
        if not self.lut_inputs:
            return self.gate * ((1 << inputs) // 2)
        parts = 1 << max(0, inputs - self.lut_inputs)
        return (inputs > 1) * (parts * self.gates_per_unit + (parts - 1) * self.multiplexer)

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
# In a LUT an XOR costs no more than an AND, and a flip-flop comes with the LUT that feeds it.
_LUTS = replace(ANDS, unit="LUTs", xor=1, flip_flop=0)
LUTS = {
    4: replace(_LUTS, lut_inputs=4, full_adder=6, half_adder=3, multiplexer=2.5, comparator=3),
    6: replace(_LUTS, lut_inputs=6, full_adder=8, half_adder=4, multiplexer=2.5, comparator=3),
}


@dataclass(frozen=True)
class Budget:
    """The largest size allowed, if there is one, in the unit of `costs`."""

    most: int | None = None
    costs: CostModel = ANDS

    @classmethod
    def of_gates(cls, gates: int | None, costs: CostModel) -> "Budget":
        return cls(None if gates is None else gates // costs.gates_per_unit, costs)

    @property
    def gates(self) -> int | None:
        """The estimated size that would just fill it."""
        return None if self.most is None else self.most * self.costs.gates_per_unit

    @property
    def parameter(self) -> str:
        return "max_luts" if self.costs.lut_inputs else "max_gates"

    def __str__(self) -> str:
        return f"{self.most:,} {self.costs.unit}"

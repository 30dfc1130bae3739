"""What the scorecard and tree searches share: the dataset, the candidate tests and the costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.monotone import Monotone
from hdlgen.learn.distillation.soft_dataset import Floats, Indices, SoftDataset
from hdlgen.learn.rules import formula as formulas
from hdlgen.learn.rules.formula import Formula, Prices
from hdlgen.learn.rules.literals import Candidates, pack, unpack

SHARPENING = 0.8
# ABC finds some sharing between the comparators on one column.
COMPARATOR_DISCOUNT = 0.85


class RuleProblem:
    """`longest` limits a formula's literals, and `xor` lets it use exclusive or.

    `mass` is each row's weight times its soft label, by class and row.
    """

    def __init__(
        self,
        dataset: SoftDataset,
        costs: CostModel,
        longest: int,
        xor: bool = False,
        monotone: Sequence[Monotone] = (),
    ) -> None:
        self.costs, encoding = costs, dataset.encoding
        self.dataset, self.longest, self.xor = dataset, longest, xor and not monotone
        self.mass = np.ascontiguousarray(
            (_sharpened(dataset.probabilities) * dataset.weights[:, None]).T
        )
        self.candidates = Candidates(encoding, np.asfortranarray(dataset.codes))
        self.binned = self.candidates.binned
        self.all_rows = pack(np.ones(len(dataset), np.bool_))
        alone = [test.cost(encoding, costs) for test in self.candidates.tests]
        self.comparators: Floats = np.array(alone, np.float32) * np.float32(COMPARATOR_DISCOUNT)
        self.monotone = [
            (encoding.wires[encoding.column(m.column).ports[0].name], m) for m in monotone
        ]

    def holds(self, formula: Formula) -> NDArray[np.bool_]:
        return unpack(formulas.evaluate(formula, self.binned), len(self.dataset))

    def truth(self, formula: Formula) -> Floats:
        """1 on the rows where a formula holds, and 0 elsewhere."""
        return self.holds(formula).astype(np.float32)

    def operator_cost(self, formula: Formula) -> float:
        xors = np.count_nonzero(formula == formulas.XOR)
        return self.costs.gate * (len(formula) // 2 - xors) + float(self.costs.xor) * xors

    def adder_costs(self, votes: Indices) -> NDArray[Any]:
        """For each vote. It puts one bit into a sum for each of its binary ones."""
        return self.costs.full_adder * np.bitwise_count(votes).astype(np.int64)

    def new_comparators(self, formula: Formula, uses: Indices) -> float:
        """The cost of a formula's comparators that nothing else uses."""
        tests = tests_in(formula)
        return float(self.comparators[tests] @ (uses[tests] == 0))

    def prices(
        self, uses: Indices, penalty: float, budget: float, votes: Indices | None = None
    ) -> Prices:
        """Prices for a formula, given how many others use each test, and its own votes."""
        literals = np.repeat(self.comparators * (uses == 0), 2)
        for port, rising in self.forbidden(votes):
            literals[2 * np.flatnonzero(self.candidates.ports == port) + (not rising)] = np.inf
        gate, xor = float(self.costs.gate), float(self.costs.xor if self.xor else np.inf)
        return Prices(literals, gate, xor, float(penalty), float(budget), self.longest)

    def forbidden(self, votes: Indices | None) -> list[tuple[int, bool]]:
        """Each (port, rising) such that a term with these votes may not move that way with it.

        A class is never lost if its own score gains at least as much as any other. The index
        never falls if each class gains at least as much as the one before.
        """
        barred = []
        for port, direction in self.monotone if votes is not None else ():
            for rising in (True, False):
                gains = np.asarray(votes) * (1 if rising == direction.up else -1)
                if direction.class_index is None:
                    is_safe = (np.diff(gains) >= 0).all()
                else:
                    is_safe = gains[direction.class_index] == gains.max()
                barred += [] if is_safe else [(port, rising)]
        return barred


def _sharpened(probabilities: Floats) -> Floats:
    """Take most of each row's uncertainty away, which keeps its best class and that class's lead.

    Gates then go into the boundary between the classes, and not into copying probabilities.
    """
    runner_up = np.partition(probabilities, -2, axis=1)[:, -2:-1]
    shared = np.float32(SHARPENING) * np.minimum(probabilities, runner_up)
    return (probabilities - shared).astype(np.float32, copy=False)


def tests_in(formula: Formula) -> Indices:
    return np.array(list({token >> 1 for token in formula.tolist() if token >= 0}))

"""What the scorecard and tree searches share: the dataset, its questions and their prices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit.monotone import Monotone
from hdlgen.learn.distillation.soft_dataset import Floats, Indices, SoftDataset
from hdlgen.learn.rules import formula as formulas
from hdlgen.learn.rules.formula import Formula, Prices
from hdlgen.learn.rules.literals import Questions, pack, unpack

XOR_COST = 3.0
SHARPENING = 0.8
# ABC finds some sharing between the comparators on one column.
COMPARATOR_DISCOUNT = 0.85


class Workbench:
    """`longest` limits a formula's literals, and `xor` lets it use exclusive or."""

    def __init__(
        self,
        dataset: SoftDataset,
        longest: int,
        xor: bool = False,
        monotone: Sequence[Monotone] = (),
    ) -> None:
        self.dataset, self.longest, self.xor = dataset, longest, xor and not monotone
        self.mass = np.ascontiguousarray(
            (_sharpened(dataset.probabilities) * dataset.weights[:, None]).T
        )
        self.questions = Questions(dataset.encoding, np.asfortranarray(dataset.codes))
        self.answers = self.questions.answers
        self.all_rows = pack(np.ones(len(dataset), np.bool_))
        self.comparators: Floats = self.questions.costs * np.float32(COMPARATOR_DISCOUNT)
        encoding = dataset.encoding
        self.monotone = [
            (encoding.wires[encoding.column(m.column).ports[0].name], m) for m in monotone
        ]

    def holds(self, formula: Formula) -> NDArray[np.bool_]:
        return unpack(formulas.evaluate(formula, self.answers), len(self.dataset))

    def truth(self, formula: Formula) -> Floats:
        """1 on the rows where a formula holds, and 0 elsewhere."""
        return self.holds(formula).astype(np.float32)

    def new_comparators(self, formula: Formula, uses: Indices) -> float:
        """The cost of a formula's comparators that nothing else uses."""
        questions = questions_in(formula)
        return float(self.comparators[questions] @ (uses[questions] == 0))

    def prices(
        self, uses: Indices, per_and: float, room: float, votes: Indices | None = None
    ) -> Prices:
        """Prices for a formula, given how many others use each question, and its own votes."""
        literals = np.repeat(self.comparators * (uses == 0), 2)
        for port, rising in self.forbidden(votes):
            literals[2 * np.flatnonzero(self.questions.ports == port) + (not rising)] = np.inf
        return Prices(
            literals, XOR_COST if self.xor else np.inf, float(per_and), float(room), self.longest
        )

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
    """Take most of each row's doubt away, which keeps its best class and that class's lead.

    Gates then go into the boundary between the classes, and not into copying probabilities.
    """
    runner_up = np.partition(probabilities, -2, axis=1)[:, -2:-1]
    doubt = np.float32(SHARPENING) * np.minimum(probabilities, runner_up)
    return (probabilities - doubt).astype(np.float32, copy=False)


def questions_in(formula: Formula) -> Indices:
    return np.array(list({token >> 1 for token in formula.tolist() if token >= 0}))


def operator_cost(formula: Formula) -> float:
    return len(formula) // 2 + (XOR_COST - 1) * np.count_nonzero(formula == formulas.XOR)

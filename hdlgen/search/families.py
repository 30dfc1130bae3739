"""The kinds of circuit that `auto` can try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hdlgen.circuit import Circuit
from hdlgen.circuit.monotone import Monotone
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.distillation.soft_dataset import SoftDataset
from hdlgen.learn.rules.gates import constant_circuit
from hdlgen.learn.rules.path import PricePath
from hdlgen.learn.rules.scorecard import Scorecard
from hdlgen.learn.rules.settings import MOST_TESTS
from hdlgen.learn.rules.tree import DecisionTree
from hdlgen.learn.rules.workbench import Workbench

# From an estimated size to the best circuit within it.
Within = Callable[[int], Circuit]


@dataclass(frozen=True)
class Family:
    """`learn(final)` trains on the distiller's final dataset, or else on its trial one.

    Outside `smallest..largest` ANDs, measurements show that another family does better.
    """

    name: str
    learn: Callable[[bool], Within]
    is_taught: bool = True
    smallest: int = 0
    largest: int = 1 << 30


def rule_families(
    distiller: Distiller, monotone: Sequence[Monotone], max_tests: int | None, usual_tests: int
) -> list[Family]:
    """Scorecards and trees, whose rules have `max_tests` tests at most, if that is given."""

    def family(
        name: str, search: type[Scorecard | DecisionTree], as_logic: bool, **sizes: int
    ) -> Family:
        def learn(final: bool) -> Within:
            dataset = distiller.plain(final) if as_logic else _dataset(distiller, final)
            longest = max_tests or (MOST_TESTS if as_logic else usual_tests)
            bench = Workbench(dataset, longest, as_logic, monotone)
            if not bench.questions:  # every column is constant
                return lambda _: constant_circuit(bench)
            rough = not (final or distiller.is_trial_final)
            return PricePath(search(bench, distiller.seed), rough).within

        return Family(name, learn, not as_logic, **sizes)

    families = []
    # A tree has no scores to move for a recall, and its splits don't keep a direction.
    if not monotone and not distiller.floors:
        name = "tree from labels" if distiller.is_logic else "tree"
        families.append(family(name, DecisionTree, distiller.is_logic, largest=1200))
    if distiller.is_logic:
        return [
            family("scorecard from labels", Scorecard, True),
            *families,
            family("scorecard", Scorecard, False),
        ]
    return [family("scorecard", Scorecard, False), *families]


def network_family(distiller: Distiller, max_gates: int) -> Family:
    from hdlgen.learn.compact.learner import compact_family

    def learn(final: bool) -> Within:
        return compact_family(_dataset(distiller, final), seed=distiller.seed, max_gates=max_gates)

    return Family("compact network", learn, smallest=400)


def _dataset(distiller: Distiller, final: bool) -> SoftDataset:
    return distiller.final if final else distiller.trial

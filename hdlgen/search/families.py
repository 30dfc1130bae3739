"""The families of circuit that `auto` can try."""

from collections.abc import Callable
from dataclasses import dataclass

from hdlgen.circuit import ClassOutput
from hdlgen.learn.api import Task, Within
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.distillation.soft_dataset import SoftDataset
from hdlgen.learn.rules.gates import constant_circuit
from hdlgen.learn.rules.path import RegularisationPath
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.learn.rules.scorecard import Scorecard
from hdlgen.learn.rules.settings import MOST_TESTS
from hdlgen.learn.rules.tree import DecisionTree

FEWEST_LUTS, FEWEST_LUTS_A_CLASS, FEWEST_LUTNET_ROWS = 100, 20, 1_000


@dataclass(frozen=True)
class Family:
    """`learn(final)` trains on all the rows, or else without the validation fold.

    Outside the sizes `smallest..largest`, another family does better.
    """

    name: str
    learn: Callable[[bool], Within]
    is_distilled: bool = True
    smallest: int = 0
    largest: int = 1 << 30


def rule_families(
    distiller: Distiller, task: Task, max_tests: int | None, usual_tests: int
) -> list[Family]:
    """Scorecards and trees, whose rules have `max_tests` tests at most, if that is given."""

    def family(
        name: str, search: type[Scorecard | DecisionTree], as_logic: bool, **sizes: int
    ) -> Family:
        def learn(final: bool) -> Within:
            dataset = distiller.plain(final) if as_logic else _dataset(distiller, final)
            longest = max_tests or (MOST_TESTS if as_logic else usual_tests)
            problem = RuleProblem(dataset, task.costs, longest, as_logic, task.monotone)
            if not problem.candidates:  # every column is constant
                return lambda _: constant_circuit(problem)
            rough = not (final or distiller.is_trial_final)
            return RegularisationPath(search(problem, distiller.seed), rough).within

        return Family(name, learn, not as_logic, **sizes)

    families = []
    # A tree has no scores to move for a recall, and its splits don't keep a direction.
    if not task.monotone and not distiller.floors:
        name = "tree from labels" if distiller.is_logic else "tree"
        families.append(family(name, DecisionTree, distiller.is_logic, largest=1200))
    if distiller.is_logic:
        return [
            family("scorecard from labels", Scorecard, True),
            *families,
            family("scorecard", Scorecard, False),
        ]
    return [family("scorecard", Scorecard, False), *families]


def network_family(distiller: Distiller, task: Task, max_gates: int) -> Family:
    from hdlgen.learn.compact.learner import compact_family

    def learn(final: bool) -> Within:
        dataset = _dataset(distiller, final)
        return compact_family(dataset, task.costs, seed=distiller.seed, max_gates=max_gates)

    return Family("compact network", learn, smallest=400)


def has_room_for_lutnet(task: Task) -> bool:
    """Whether the budget is in LUTs, with enough of them, and enough rows to train them."""
    output, most = task.data.output, task.budget.most
    if not (task.costs.lut_inputs and most and isinstance(output, ClassOutput)):
        return False
    fewest = max(FEWEST_LUTS, FEWEST_LUTS_A_CLASS * len(output.classes))
    return most >= fewest and len(task.data) >= FEWEST_LUTNET_ROWS


def lut_family(distiller: Distiller, task: Task) -> Family:
    """Each size is a training of its own, so it is tried at one: at most a LUT for four rows."""
    from hdlgen.learn.lutnet.learner import lutnet_family

    gates = min(task.max_gates or 0, len(task.data) // 4 * task.costs.gates_per_unit)

    def learn(final: bool) -> Within:
        return lutnet_family(_dataset(distiller, final), task, gates)

    return Family("LUT network", learn, smallest=gates, largest=gates)


def _dataset(distiller: Distiller, final: bool) -> SoftDataset:
    return distiller.final if final else distiller.trial

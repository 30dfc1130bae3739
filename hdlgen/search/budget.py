"""Meet a budget in measured size, given learners that only estimate it."""

from collections.abc import Callable

from hdlgen.circuit import Circuit
from hdlgen.circuit.cost import ANDS, Budget, CostModel
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Learned
from hdlgen.progress import log
from hdlgen.synth.netlist import MOST_ANDS, Netlist, netlist_of

# Once something fits, this many measurements in all may be spent on filling the budget better.
MEASUREMENTS = 5
FULL_ENOUGH = 0.96


def size_of(netlist: Netlist, costs: CostModel = ANDS) -> int:
    """What a budget bounds, in the unit of `costs`. Every search measures a netlist here."""
    return netlist.mapped(costs.lut_inputs).network.luts if costs.lut_inputs else netlist.aig.size


class OverBudgetError(InputError):
    """Nothing that was learned fits the budget."""

    def __init__(self, budget: Budget, smallest: int, is_clocked: bool = False) -> None:
        unit = "gates" if is_clocked and not budget.costs.lut_inputs else budget.costs.unit
        other = "use a shorter window" if is_clocked else "try another method or a smaller model"
        super().__init__(
            f"nothing fits {option(budget.parameter, budget.most)}: the smallest circuit reached "
            f"has {smallest:,} {unit}. Raise the budget, or {other}"
        )
        self.smallest = smallest


def fit_budget(
    learned: Learned, budget: Budget, adjust: Callable[[Circuit], Circuit] = lambda c: c
) -> Netlist:
    """The learner's best circuit whose netlist, after `adjust`, is within the budget."""
    most, costs, is_clocked = budget.most, budget.costs, bool(learned.circuit.front_end)
    if most is None or learned.within is None:
        netlist = netlist_of(adjust(learned.circuit))
        if most is not None and size_of(netlist, costs) > most:
            raise OverBudgetError(budget, size_of(netlist, costs), is_clocked)
        return netlist
    # `asked` is an estimated size. The search keeps it between one that fits and one that doesn't.
    fits, too_large, asked = -1, MOST_ANDS, min(most * costs.gates_per_unit, MOST_ANDS)
    best, smallest, measured = None, MOST_ANDS, 0
    while fits + 1 < too_large and (best is None or measured < MEASUREMENTS):
        netlist = netlist_of(adjust(learned.within(asked)))
        size, measured = size_of(netlist, costs), measured + 1
        log.debug("asked for about %d gates and got %d %s", asked, size, costs.unit)
        if size > most:
            too_large, smallest = asked, min(smallest, size)
            # Aim a little lower each time, so that the search can't creep.
            asked = int(too_large * most / size * 0.98**measured)
        elif netlist == best or size >= FULL_ENOUGH * most:
            return netlist
        else:
            best, fits = netlist, asked
            asked = int(asked * min(2, most / max(size, 1) * 0.99))
        if not fits < asked < too_large:
            asked = (fits + too_large + 1) // 2
    if best is None:
        raise OverBudgetError(budget, smallest, is_clocked)
    return best

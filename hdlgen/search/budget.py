"""Meet a budget in measured size, given learners that only estimate it."""

from collections.abc import Callable

from hdlgen.circuit import Circuit
from hdlgen.circuit.cost import ANDS
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Learned
from hdlgen.progress import log
from hdlgen.synth.netlist import MOST_ANDS, Netlist, netlist_of

# Once something fits, this many measurements in all may be spent on filling the budget better.
MEASUREMENTS = 5
FULL_ENOUGH = 0.96
UNIT = ANDS.unit


def size_of(netlist: Netlist) -> int:
    """What a budget bounds, in `UNIT`. Every search measures a netlist here."""
    return netlist.aig.ands


class OverBudgetError(InputError):
    """Nothing that was learned fits the budget."""

    def __init__(self, max_gates: int, smallest: int) -> None:
        super().__init__(
            f"nothing fits {option('max_gates', max_gates)}: the smallest circuit reached has "
            f"{smallest:,} {UNIT}. Raise the budget, or try another method or a smaller model"
        )
        self.smallest = smallest


def fit_budget(
    learned: Learned, max_gates: int | None, adjust: Callable[[Circuit], Circuit] = lambda c: c
) -> Netlist:
    """The learner's best circuit whose netlist, after `adjust`, is within the budget."""
    if max_gates is None or learned.within is None:
        netlist = netlist_of(adjust(learned.circuit))
        if max_gates is not None and size_of(netlist) > max_gates:
            raise OverBudgetError(max_gates, size_of(netlist))
        return netlist
    # `asked` is an estimated size. The search keeps it between one that fits and one that doesn't.
    fits, too_large, asked = -1, MOST_ANDS, min(max_gates, MOST_ANDS)
    best, smallest, measured = None, MOST_ANDS, 0
    while fits + 1 < too_large and (best is None or measured < MEASUREMENTS):
        netlist = netlist_of(adjust(learned.within(asked)))
        size, measured = size_of(netlist), measured + 1
        log.debug("asked for %d %s and got %d", asked, UNIT, size)
        if size > max_gates:
            too_large, smallest = asked, min(smallest, size)
            # Aim a little lower each time, so that the search can't creep.
            asked = int(too_large * max_gates / size * 0.98**measured)
        elif netlist == best or size >= FULL_ENOUGH * max_gates:
            return netlist
        else:
            best, fits = netlist, asked
            asked = int(asked * min(2, max_gates / max(size, 1) * 0.99))
        if not fits < asked < too_large:
            asked = (fits + too_large + 1) // 2
    if best is None:
        raise OverBudgetError(max_gates, smallest)
    return best

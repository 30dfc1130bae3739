"""Share a size between the hidden tables, the votes, their counts and the decision."""

from math import ceil

from hdlgen.circuit.cost import CostModel
from hdlgen.learn.lutnet.counting import plan_count

# The hidden tables for each vote, by the tables' inputs. A vote also has to be counted.
HIDDEN_A_VOTE = {4: 1.2, 6: 1.05}


def table_inputs(costs: CostModel) -> int:
    return costs.lut_inputs or 4


def widths_within(gates: float, classes: int, costs: CostModel) -> tuple[int, int]:
    """The numbers of hidden tables and of votes that fill this size, or else the fewest."""
    inputs, votes = table_inputs(costs), classes
    table = costs.table(inputs)

    def hidden(votes: int) -> int:
        return int((gates - price_of_votes(votes, classes, costs)) // table)

    while hidden(votes + classes) >= HIDDEN_A_VOTE[inputs] * (votes + classes):
        votes += classes
    return min(max(inputs, hidden(votes)), inputs * votes), votes


def price_of_votes(votes: int, classes: int, costs: CostModel) -> float:
    """In gates: the tables that vote, and all that follows them."""
    counts = classes if classes > 2 else 1
    each = votes // counts
    tables, width = votes * costs.table(table_inputs(costs)), each.bit_length()
    if not costs.lut_inputs:
        return tables + votes * costs.full_adder + (costs.argmax(counts, width) or width)
    counters = counts * len(plan_count(each, costs.lut_inputs)[0])
    return (
        tables + (counters + _decision_luts(counts, width, costs.lut_inputs)) * costs.gates_per_unit
    )


def _decision_luts(counts: int, width: int, lut_inputs: int) -> int:
    """A threshold, or a tree of comparators that passes on the larger count and its class."""
    if counts == 1:
        return ceil((width - 1) / (lut_inputs - 1))
    comparator = (2 * width - 1) / (lut_inputs - 2)
    return ceil((counts - 1) * comparator + (counts - 2) * (width + 0.5))

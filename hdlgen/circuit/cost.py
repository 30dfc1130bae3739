"""What the pieces of a circuit cost, in AND nodes. Learners price their choices with these."""

from hdlgen.circuit.ranges import Range

FULL_ADDER = 7  # each bit that enters a sum needs about one
HALF_ADDER = 3
MULTIPLEXER = 3  # for each bit
COMPARATOR = 4  # for each bit, when neither side is a constant


def threshold_cost(span: Range, threshold: int) -> int:
    """`x >= threshold` needs an AND for each bit of x above the threshold's lowest set bit."""
    if not span.low < threshold <= span.high:
        return 0
    unsigned = threshold - span.full.low
    return span.width - (unsigned & -unsigned).bit_length()


def roundest_threshold(span: Range, low: int, high: int) -> int:
    """The cheapest threshold from `low` to `high`, where all of them split the rows alike."""
    floor = span.full.low
    if low <= floor:
        return low
    shared_bits = ((low - floor - 1) ^ (high - floor)).bit_length() - 1
    return ((high - floor) >> shared_bits << shared_bits) + floor

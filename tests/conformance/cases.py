"""Blocks to try: chosen ones for the edges, and seeded random ones."""

import math
from itertools import product

from hdlgen.circuit import (
    Argmax,
    BitFields,
    Clauses,
    Convolution,
    LutLayer,
    MajorityVote,
    MaxPool,
    Members,
    Neurons,
    Override,
    PatchClause,
    PatchClauses,
    PiecewiseLinear,
    Range,
    Requantise,
    Squares,
    Thresholds,
    Tree,
    TreeCascade,
    WeightedSums,
    Window,
    WinnerTakesAll,
)

BIT, ZERO, ONE = Range(0, 1), Range(0, 0), Range(1, 1)
U2, U3, S1, S2, S3 = Range(0, 3), Range(0, 7), Range(-1, 0), Range(-2, 1), Range(-4, 3)
S6, NEGATIVE, SEVEN, MINUS_FIVE = Range(-32, 31), Range(-6, -3), Range(7, 7), Range(-5, -5)
# Around where a double stops being exact, where int64 ends, and far beyond.
S54, S64, U64 = Range.of_width(54, True), Range.of_width(64, True), Range.of_width(64)
S90 = Range.of_width(90, True)
NEAR_TIE = Range(2**80, 2**80 + 2)

DEEP_TREE = Tree(
    tuple((0, step - 30, ~step, step + 1 if step < 59 else ~60) for step in range(60)),
    tuple((step * 7 % 11 - 5,) for step in range(61)),
)
SHARED_TREE = Tree(((0, 0, 1, 2), (1, 2, ~0, 2), (1, 1, ~1, ~2)), ((-3, 1), (4, 1), (0, 1)))

CHOSEN = [
    *((Thresholds((t,)), [S3]) for t in (-9, -4, -3, 0, 3, 4)),
    (Thresholds((1, 0, 2, 0, -1)), [BIT, BIT, BIT, S1, S1]),
    (Thresholds((7, 8, -5, -4, -4)), [SEVEN, SEVEN, MINUS_FIVE, MINUS_FIVE, NEGATIVE]),
    (Thresholds((2**80 + 1, 2**63, -(2**63) + 1, 2**53 - 1)), [NEAR_TIE, U64, S64, S54]),
    (Thresholds((2**70, -(2**70))), [U2, S2]),
    (Members(((), (0,), (-4, 3, 99), (1, 1))), [U2, BIT, S3, BIT]),
    (Members(((7,), (3,), (3, -1))), [SEVEN, MINUS_FIVE, S2]),
    (Members(((2**80 + 1,), (2**64 - 1, -1))), [NEAR_TIE, U64]),
    (Members(((2**63, -1, 2**63 - 2),)), [S64]),
    (BitFields((0, 1, 2), (1, 2, 6)), [S3, U3, S3]),
    (BitFields((5, 5, 1, 70), (3, 3, 9, 2)), [U2, S2, MINUS_FIVE, S2]),
    (BitFields((0, 60, 3), (64, 30, 63)), [S64, S90, S64]),
    (BitFields((0,), (70,)), [S3]),
    (Clauses(((), (0,), (1,), (0, 1), (0, 0), (0, 3, 4), (0, 3, 5), (0, 3, 4))), [BIT] * 3),
    (Clauses(((0, 4), (1, 4), (2, 4), (3, 5))), [ZERO, ONE, BIT]),
    (Clauses(((),)), []),
    (
        PatchClauses(
            (2, 4, 1),
            (2, 2),
            (
                PatchClause((0, 3, 7), (0, 0), (0, 2)),
                PatchClause((), (0, 0), (1, 1)),
                PatchClause((0, 1), (0, 0), (0, 2)),
                PatchClause((5,), (0, 0), (2, 2)),
            ),
        ),
        [BIT] * 8,
    ),
    (PatchClauses((2, 2, 2), (1, 1), (PatchClause((0, 3), (0, 1), (1, 1)),)), [BIT] * 8),
    (LutLayer(((0, 1),) * 16, tuple(range(16))), [BIT] * 2),
    (LutLayer(((), (), (0, 0), (1, 2, 0)), (0, 1, 0b0110, 0b11001010)), [BIT, ONE, ZERO]),
    (LutLayer((tuple(range(7)),), (3**80,)), [BIT] * 7),
    (WeightedSums(((), (), ((0, 0),), ((0, 3), (0, -3))), (0, -7, 1, 2)), [S3]),
    (WeightedSums.dense([[1], [-1], [7], [-8], [85], [-171]], [0, 0, -3, 1, 0, 9]), [S6]),
    (WeightedSums.dense([[3, -3], [6, -6], [-3, 3], [27, 5]], [0, 1, -1, -100]), [S3, U3]),
    (WeightedSums.dense([[1] * 8, [1, -1] * 4], [-4, 0]), [BIT] * 8),
    (WeightedSums.dense([[3, 5, -7, 2], [3, 5, 1, -1]], [1, 0]), [SEVEN, NEGATIVE, S1, ZERO]),
    (WeightedSums.dense([[1, 1], [1, -1]], [1, 0]), [S54, S54]),
    (WeightedSums.dense([[1, 1], [-1, 0], [0, 0]], [0, 0, 5]), [S64, S64]),
    (WeightedSums.dense([[2**70 + 1, -(2**62)], [2**61, 2**61]], [-(2**100), 0]), [S3, U3]),
    (WeightedSums.dense([[1, -1], [0, 0]], [0, 2**63]), [NEAR_TIE, NEAR_TIE]),
    *((Requantise((s,), (low,), (high,)), [S6]) for s, low, high in [
        (0, 0, 31), (1, -4, 3), (2, 0, 5), (1, -9, -2), (3, 9, 12), (9, -1, 0), (0, 3, 3),
        (70, -5, 5), (0, -(2**70), 2**70),
    ]),
    (Requantise((1, 1, 0), (0, -9, -5), (9, 9, -4)), [MINUS_FIVE, BIT, NEGATIVE]),
    (Requantise((20, 0, 1), (-(2**65), 0, 5), (2**65, 2**63, 2**62)), [S90, U64, S64]),
    (Neurons(((3, -2), (0, 0), (-4, -4), (1, 0)), (1, -3, 0, 100), 1, 0, 7), [S3, S3]),
    (Neurons(((5, -7, 1),), (-1,), 2, -4, 3), [S3, NEGATIVE, SEVEN]),
    (Neurons(((1, -1),), (0,), 70, -1, 0), [BIT, S1]),
    (Neurons(((2**40 + 1, -3),), (2**64,), 30, -(2**62), 2**62), [S54, S64]),
    (Neurons(((),), (5,), 0, 0, 9), []),
    (
        Convolution(
            Window((2, 3, 1), (2, 2), (1, 2), (1, 0, 0, 1)),
            ((1, -2, 3, 0), (0, 0, 0, 0)), (1, -9), (1, 0), -4, 5, (3,),
        ),
        [U2, S2, BIT, SEVEN, U2, NEGATIVE],
    ),
    (
        Convolution(
            Window((1, 3, 2), (1, 2), padding=(0, 3, 0, 0), dilation=(1, 2)),
            ((1, 1), (2, -1), (0, 5), (-1, -1)), (0,) * 4, (0, 1, 2, 70), -99, 99, (-1, 6), 2,
        ),
        [U2, S2] * 3,
    ),
    *((Convolution(Window((1, 2, 1), (1, 2)), ((w, 1),), (1,), (1,), *S90, (0,)), [s, s])
        for w, s in [(1, Range(0, 2**24)), (-1, S54), (3, U64), (2**70, BIT)]),
    (MaxPool(Window((2, 3, 1), (2, 2), padding=(1, 0, 0, 1))), [S3, NEGATIVE, U2, S2, SEVEN, S3]),
    (MaxPool(Window((1, 3, 2), (1, 2), dilation=(1, 2))), [NEAR_TIE, S64, BIT, BIT, NEAR_TIE, U64]),
    (MaxPool(Window((1, 4, 1), (1, 3), (1, 2), (0, 1, 0, 0))), [BIT] * 4),
    (PiecewiseLinear((0,), (1, 8), (4, 4), 3), [S6, NEGATIVE, SEVEN, BIT]),
    (PiecewiseLinear((-9, 0, 1, 20), (0, -3, 0, 5, -1), (-7, 2, 90, 0, 3), 1), [S6, S1, U3]),
    (PiecewiseLinear((), (0,), (-5,), 70), [U2]),
    (PiecewiseLinear((2**80 + 1,), (-1, 2), (2**64, 0), 1), [NEAR_TIE, S54]),
    (Squares(), [S6, U3, BIT, S1, NEGATIVE, MINUS_FIVE, ZERO]),
    (Squares(), [Range.of_width(33, True)]),
    (TreeCascade((Tree((), ((-3, 9),)), SHARED_TREE, SHARED_TREE)), [S3, U2]),
    (TreeCascade((DEEP_TREE,)), [S6]),
    (TreeCascade((Tree(((0, 7, ~0, 1), (1, 9, ~1, ~1)), ((1,), (2,), (-8,))),)), [SEVEN, U2]),
    (TreeCascade((Tree(((0, 2**80 + 1, ~0, ~1),), ((-(2**70), 2**63), (1, -1))),)), [NEAR_TIE]),
    *((MajorityVote(2, tie), [U2] * 4) for tie in (0, 1)),
    *((MajorityVote(1, tie), [S3, S3, SEVEN, SEVEN, ZERO, BIT]) for tie in (0, 1)),
    (MajorityVote(1, 0), [ZERO, ZERO]),
    (MajorityVote(3), [BIT] * 6),
    (MajorityVote(2), [S64] * 4),
    (MajorityVote(1, 0), [NEAR_TIE] * 2),
    (WinnerTakesAll(3), [S2, BIT, U2, BIT, SEVEN, U2]),
    (WinnerTakesAll(1), [S3, U2, MINUS_FIVE, ZERO]),
    (WinnerTakesAll(2), [S1, NEGATIVE, U2, S3]),
    (WinnerTakesAll(2), [S90, NEAR_TIE, U64, NEAR_TIE]),
    (Argmax(), [S3]),
    (Argmax(), [U2, S2, U2, S2]),
    (Argmax(), [BIT] * 7),
    (Argmax(), [SEVEN, U3, SEVEN]),
    (Argmax(), [NEGATIVE, MINUS_FIVE, S3]),
    (Argmax(), [NEAR_TIE] * 3),
    (Argmax(), [S64, U64, S54]),
    (Override(()), [S3]),
    (Override((-9, 2, 2, 300)), [U2, BIT, BIT, BIT, BIT]),
    (Override((5, 6, 0)), [MINUS_FIVE, ZERO, BIT, ONE]),
    (Override((2**70, -1)), [S64, BIT, BIT]),
    (Override((-1,)), [BIT, BIT]),
]  # fmt: skip


def random_range(rng):
    reach = rng.choice([1, 3, 10, 200])
    return Range.spanning(rng.randint(-reach, reach) * rng.choice([1, 1, 1, 0]) for _ in "lh")


def random_tree(rng, inputs):
    count, values = rng.randint(0, 6), rng.randint(1, 2)
    leaves = [tuple(rng.randint(-9, 9) for _ in range(values)) for _ in range(count + 1)]
    splits = []
    for index in range(count):
        tested = rng.randrange(len(inputs))
        children = [*range(index + 1, count), *(~leaf for leaf in rng.sample(range(count + 1), 2))]
        splits.append((tested, rng.randint(*inputs[tested]), *rng.sample(children, 2)))
    return Tree(tuple(splits), tuple(leaves))


def random_lines(rng):
    starts = sorted(rng.sample(range(-9, 10), rng.randint(0, 4)))
    slopes, intercepts = (tuple(rng.randint(-n, n) for _ in [0, *starts]) for n in (9, 99))
    return PiecewiseLinear(tuple(starts), slopes, intercepts, rng.randint(0, 3))


def random_block(kind, rng, word, bit):
    """A block and its inputs' ranges. `word()` and `bit()` give the range of one more input."""

    def some(make, fewest=1, most=4):
        return tuple(make() for _ in range(rng.randint(fewest, most)))

    def each(low, high):
        return tuple(rng.randint(low, high) for _ in inputs)

    def picks(count):
        return some(lambda: rng.randrange(count), 0)

    if kind is Override:
        inputs = [word(), *some(bit, 0)]
        return Override(each(-5, 5)[1:]), inputs
    if kind in (MajorityVote, WinnerTakesAll):
        voters = rng.randint(1, 3)
        inputs = [word() for _ in range(2 * voters * rng.randint(1, 2))]
        return kind(voters, *[rng.randint(0, 1)] * (kind is MajorityVote)), inputs
    if kind is PatchClauses:
        image = (rng.randint(2, 3), rng.randint(2, 4), rng.randint(1, 2))
        patch = (rng.randint(1, 2), rng.randint(1, 2))

        def clause():
            places = (some(lambda a=a: rng.randint(0, image[a] - patch[a]), 2, 2) for a in (0, 1))
            literals = picks(2 * math.prod(patch) * image[2])
            return PatchClause(literals, *(tuple(sorted(ends)) for ends in places))

        return PatchClauses(image, patch, some(clause)), [bit() for _ in range(math.prod(image))]
    if kind in (Convolution, MaxPool):
        image = (rng.randint(1, 2), rng.randint(2, 3), rng.randint(1, 2))
        size, stride = (some(lambda: rng.randint(1, 2), 2, 2) for _ in "ss")
        padding = (size[0] - 1, *(rng.randrange(size[axis]) for axis in (1, 0, 1)))
        window, inputs = (
            Window(image, size, stride, padding),
            [word() for _ in range(math.prod(image))],
        )
        if kind is MaxPool:
            return MaxPool(window), inputs
        groups, fills = rng.randint(1, image[2]), each(-3, 3)[: image[2]]
        taps = math.prod(size) * image[2] // groups
        filters = some(lambda: some(lambda: rng.randint(-5, 5), taps, taps), 2, 2)
        settings = each(-9, 9)[:2], each(0, 3)[:2], -rng.randint(0, 99), rng.randint(50, 200)
        return Convolution(window, filters, *settings, fills, groups), inputs
    inputs = list(some(bit, 2, 6) if kind in (Clauses, LutLayer) else some(word))
    if kind is LutLayer:
        taps = some(lambda: picks(len(inputs)))
        return LutLayer(taps, tuple(rng.getrandbits(2 ** len(tap)) for tap in taps)), inputs
    weights = some(lambda: each(-40, 40))
    biases = tuple(rng.randint(-99, 99) for _ in weights)
    makers = {
        Argmax: Argmax,
        BitFields: lambda: BitFields(each(0, 5), each(1, 6)),
        Clauses: lambda: Clauses(some(lambda: picks(2 * len(inputs)), 3, 9)),
        Members: lambda: Members(tuple(some(lambda s=s: rng.randint(*s), 0) for s in inputs)),
        Neurons: lambda: Neurons(weights, biases, rng.randint(0, 6), *random_range(rng)),
        PiecewiseLinear: lambda: random_lines(rng),
        Squares: Squares,
        Requantise: lambda: Requantise(each(0, 3), each(-9, 1), each(1, 9)),
        Thresholds: lambda: Thresholds(tuple(rng.randint(s.low, s.high + 1) for s in inputs)),
        TreeCascade: lambda: TreeCascade(some(lambda: random_tree(rng, inputs))),
        WeightedSums: lambda: WeightedSums.dense(weights, biases),
    }
    return makers[kind](), inputs


def rows_for(inputs, rng, most):
    """Every row if there are few enough. Otherwise the ends, ties and random rows."""
    if math.prod(high - low + 1 for low, high in inputs) <= most:
        return list(product(*(range(low, high + 1) for low, high in inputs)))

    def row():
        shared = rng.randint(*rng.choice(inputs))
        return tuple(
            span.clip(rng.choice([low, low + 1, high - 1, high, 0, -1, shared, shared, anything]))
            for span in inputs
            for low, high, anything in [(*span, rng.randint(*span))]
        )

    plain = [tuple(rng.randint(*span) for span in inputs) for _ in range(most // 2 - 2)]
    return [*zip(*inputs, strict=True), *plain, *(row() for _ in range(most // 2))]

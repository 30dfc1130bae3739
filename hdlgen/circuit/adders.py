"""Plan constant multiplications as shifts and adds that share their subexpressions.

A full adder turns three bits into two, so a sum costs about one for each bit that goes in and
doesn't come out. A pair of words that recurs in several sums is therefore added once, and the
pairs are chosen greedily by the number of bits that they save.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from hdlgen.circuit.cost import ANDS, CostModel
from hdlgen.circuit.ranges import Range

# Looking for pairs is quadratic, so wide layers are searched a few inputs at a time.
MOST_PAIRS_AT_ONCE = 60_000


class Addend(NamedTuple):
    """`sign * (word << shift)`. Words are the inputs and then the shared sums, in order."""

    word: int
    shift: int
    sign: int


# Two words, how far the second is shifted beyond the first, and the product of their signs.
Pattern = tuple[int, int, int, int]


@dataclass(frozen=True)
class AdderPlan:
    """Every word's range, the addends of each shared sum, and those of each output."""

    ranges: list[Range]
    shared: list[tuple[Addend, ...]]
    sums: list[tuple[Addend, ...]]

    def cost(self, costs: CostModel) -> float:
        total = 0.0
        for addends in [*self.shared, *self.sums]:
            if len(addends) > 1:
                entering = sum(_varying_bits(self.ranges[word]) for word, _, _ in addends)
                leaving = _varying_bits(_range_of(addends, self.ranges))
                total += costs.full_adder * max(0, entering - leaving)
                total += costs.half_adder * leaving // 2
        return total


def signed_digits(weight: int) -> Iterator[tuple[int, int]]:
    """The (shift, sign) of each digit of a form with the fewest digits, binary where it ties."""
    size, sign = abs(weight), (weight > 0) - (weight < 0)
    plus, minus = (3 * size & ~size) >> 1, (~(3 * size) & size) >> 1
    if plus.bit_count() + minus.bit_count() == size.bit_count():
        plus, minus = size, 0
    for shift in range(plus.bit_length()):
        if (plus | minus) >> shift & 1:
            yield shift, sign if plus >> shift & 1 else -sign


@lru_cache(maxsize=16)
def plan_adders(
    terms: tuple[tuple[tuple[int, int], ...], ...], inputs: tuple[Range, ...]
) -> AdderPlan:
    """Plan sums of (input, weight) terms."""
    plan = AdderPlan(list(inputs), [], [() for _ in terms])
    by_input: dict[int, list[list[Addend]]] = defaultdict(lambda: [[] for _ in terms])
    for output, row in enumerate(terms):
        weights: dict[int, int] = defaultdict(int)
        for index, weight in row:
            weights[index] += weight
        for index, weight in weights.items():
            addends = [Addend(index, shift, sign) for shift, sign in signed_digits(weight)]
            # Adding two single bits gives two bits, so sharing them saves nothing.
            by_input[index if inputs[index].width > 1 else -1][output] += addends
    groups = [by_input.pop(-1)] if -1 in by_input else []
    groups += [_Sharer(plan, rows).run() for rows in _batches(by_input, len(terms))]
    plan.sums[:] = [tuple(a for rows in groups for a in rows[k]) for k in range(len(terms))]
    return plan


def _batches(by_input: dict[int, list[list[Addend]]], outputs: int) -> Iterator[list[list[Addend]]]:
    batch: list[list[Addend]] = [[] for _ in range(outputs)]
    for index in sorted(by_input):
        if sum(len(row) ** 2 for row in batch) > 2 * MOST_PAIRS_AT_ONCE:
            yield batch
            batch = [[] for _ in range(outputs)]
        for row, addends in zip(batch, by_input[index], strict=True):
            row += addends
    yield batch


def _varying_bits(span: Range) -> int:
    return (span.high - span.low).bit_length()


def _range_of(addends: Sequence[Addend], ranges: Sequence[Range]) -> Range:
    ends = [sorted(sign * (end << shift) for end in ranges[word]) for word, shift, sign in addends]
    return Range(sum(low for low, _ in ends), sum(high for _, high in ends))


def _pattern(one: Addend, other: Addend) -> Pattern:
    first, second = sorted([one, other], key=lambda addend: (addend.shift, addend.word))
    return first.word, second.word, second.shift - first.shift, first.sign * second.sign


class _Sharer:
    """Replace recurring pairs of addends with shared sums, the most profitable first."""

    def __init__(self, plan: AdderPlan, rows: list[list[Addend]]) -> None:
        self.plan = plan
        self.rows = [dict.fromkeys(row) for row in rows]
        self.uses: dict[Pattern, dict[tuple[int, Addend, Addend], None]] = defaultdict(dict)
        self.queue: list[tuple[float, Pattern]] = []
        for output, row in enumerate(rows):
            for one, other in combinations(sorted(row), 2):
                self.uses[_pattern(one, other)][output, one, other] = None
        for pattern in self.uses:
            self.offer(pattern)

    def run(self) -> list[list[Addend]]:
        while self.queue:
            queued_gain, pattern = heapq.heappop(self.queue)
            uses = self.live_uses(pattern)
            if self.gain(pattern, len(uses)) < -queued_gain:
                self.uses[pattern] = dict.fromkeys(uses)
                self.offer(pattern)
            else:
                self.share(pattern, uses)
        return [list(row) for row in self.rows]

    def offer(self, pattern: Pattern) -> None:
        count = len(self.uses[pattern])
        if count > 1 and (gain := self.gain(pattern, count)) > 0:
            heapq.heappush(self.queue, (-gain, pattern))

    def gain(self, pattern: Pattern, count: int) -> float:
        first, second, shift, _ = pattern
        one, other = (self.plan.ranges[w].high - self.plan.ranges[w].low for w in (first, second))
        result_bits = (one + (other << shift)).bit_length()
        saved_bits = one.bit_length() + other.bit_length() - result_bits
        half_adders = 1 + abs(shift + other.bit_length() - one.bit_length())
        return ANDS.full_adder * saved_bits * (count - 1) - ANDS.half_adder * half_adders

    def live_uses(self, pattern: Pattern) -> list[tuple[int, Addend, Addend]]:
        """The uses whose addends are still there, and that don't overlap each other."""
        live = []
        taken: set[tuple[int, Addend]] = set()
        for output, one, other in self.uses[pattern]:
            pair = {(output, one), (output, other)}
            if one in self.rows[output] and other in self.rows[output] and not pair & taken:
                live.append((output, one, other))
                taken |= pair
        return live

    def share(self, pattern: Pattern, uses: list[tuple[int, Addend, Addend]]) -> None:
        first, second, shift, sign = pattern
        parts = (Addend(first, 0, 1), Addend(second, shift, sign))
        word = len(self.plan.ranges)
        self.plan.shared.append(parts)
        self.plan.ranges.append(_range_of(parts, self.plan.ranges))
        fresh: dict[Pattern, None] = {}
        for output, one, other in uses:
            row = self.rows[output]
            del row[one], row[other]
            lower = min(one, other, key=lambda addend: (addend.shift, addend.word))
            joined = Addend(word, lower.shift, lower.sign)
            for addend in row:
                new_pattern = _pattern(addend, joined)
                self.uses[new_pattern][output, addend, joined] = fresh[new_pattern] = None
            row[joined] = None
        for new_pattern in fresh:
            self.offer(new_pattern)

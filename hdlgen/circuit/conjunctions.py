"""Common subexpression elimination for ANDs of literals."""

import heapq
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import combinations

Literals = tuple[int, ...]

# Counting pairs is quadratic in a clause's length, so longer ones are left to ABC.
LONGEST_SHARED = 32


@lru_cache(maxsize=16)
def share_literals(
    clauses: tuple[Literals, ...], inputs: int
) -> tuple[list[Literals], list[Literals]]:
    """Pairs to build once, the commonest first, and the clauses in terms of them.

    Pair k becomes a new bit after the inputs, so its literal is 2 * (inputs + k).
    """
    members = [set(clause) for clause in clauses]
    users: dict[int, set[int]] = defaultdict(set)
    counts: Counter[Literals] = Counter()
    for index, clause in enumerate(members):
        if len(clause) <= LONGEST_SHARED:
            counts.update(combinations(sorted(clause), 2))
            for literal in clause:
                users[literal].add(index)
    queue = [(-count, pair) for pair, count in counts.items() if count > 1]
    heapq.heapify(queue)
    pairs: list[Literals] = []
    while queue:
        queued_count, pair = heapq.heappop(queue)
        both = users[pair[0]] & users[pair[1]]
        if len(both) < -queued_count:
            if len(both) > 1:
                heapq.heappush(queue, (-len(both), pair))
            continue
        joined = 2 * (inputs + len(pairs))
        pairs.append(pair)
        users[joined] = both
        for literal in pair:
            users[literal] -= both
        beside = Counter(literal for index in both for literal in members[index] - set(pair))
        for index in both:
            members[index] = members[index] - set(pair) | {joined}
        for literal, count in beside.items():
            if count > 1:
                heapq.heappush(queue, (-count, (literal, joined)))
    return pairs, [tuple(sorted(clause)) for clause in members]

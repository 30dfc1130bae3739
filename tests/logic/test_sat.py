import time
from itertools import combinations, product

import pytest

from hdlgen.errors import UndecidedError
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.sat import Solver
from hdlgen.logic.words import Word


def test_a_hard_question_stops_at_its_deadline():
    logic = AigBuilder()
    pigeons = [[logic.new_input() for _ in range(30)] for _ in range(31)]
    solver = Solver(logic)
    for holes in pigeons:
        solver.require_any(holes)
    for one, other in (
        pair for hole in zip(*pigeons, strict=True) for pair in combinations(hole, 2)
    ):
        solver.require_any([one ^ 1, other ^ 1])
    with pytest.raises(UndecidedError):
        solver.solve([], time.monotonic() + 0.2)


@pytest.mark.parametrize("signed", [False, True])
def test_words_of_constants_fold_to_the_right_answers(signed):
    logic, values = AigBuilder(), range(-4 * signed, 8 - 4 * signed)

    def word(value):
        return Word(logic, [value >> place & 1 for place in range(3)], signed)

    for value, other in product(values, range(-10, 10)):
        assert word(value).at_least(other) == (value >= other)
        assert (
            word(value).equals(other)
            == word(value).resized(6, True).equals(other)
            == (value == other)
        )
        if other in values:
            assert word(value).exceeds(word(other)) == (value > other)
            assert word(value).plus_one().differs(word(other)) == ((value + 1 - other) % 8 != 0)
        assert logic.at_most(other % 4, word(value).bits) == (sum(word(value).bits) <= other % 4)

"""Congestion is told from nextpnr's log, and a design is spread only as far as it has room."""

import json

import pytest

from hdlgen.boards.routing import is_congested, leave_cells_empty

HEAD = """Info: Routing 9314 arcs.
Info:    IterCnt |  w/ripup   wo/ripup |  w/r  wo/r |      arcs| batch(sec) total(sec)|
"""


@pytest.mark.parametrize(
    ("tries", "left", "expected"),
    [(4000, 8048, False), (31000, 7905, True), (31000, 300, False), (990000, 5, True)],
)
def test_the_first_router_must_make_headway(tries, left, expected):
    line = f"Info: {tries:10} |    22345       8654 |  772   228 | {left:9}|     1.62    44.25|\n"
    assert is_congested(HEAD + line) == expected


def test_the_second_router_has_a_number_of_rounds():
    line = "Info:     iter={} wires=50337 overused=79 overuse=79 archfail=NA\n"
    assert [is_congested(line.format(n)) for n in (204, 1001)] == [False, True]
    assert not is_congested(HEAD)


@pytest.mark.parametrize(
    ("kind", "count", "empty"),
    [("SB_LUT4", 3000, 1320), ("SB_DFFE", 4000, 660), ("SB_LUT4", 4800, 0), ("SB_CARRY", 1, 0)],
)
def test_cells_are_left_empty_where_there_is_room(kind, count, empty, tmp_path):
    cells, file = {str(n): {"type": kind} for n in range(count)}, tmp_path / "top.json"
    file.write_text(json.dumps({"modules": {"top": {"cells": cells}}}))
    assert leave_cells_empty(file) == empty
    assert len(json.loads(file.read_text())["modules"]["top"]["cells"]) == count + empty

import math
import random

from hdlgen.circuit import NumberColumn
from hdlgen.formal.values import highest_value, lowest_value, plain_value, range_text


def column(**settings):
    return NumberColumn(
        **{"name": "x", "port": "x", "low": -8, "high": 7, "seen": (0, 1)} | settings
    )


def test_values_have_their_codes_on_any_scale():
    rng = random.Random(0)
    for _ in range(300):
        step = rng.choice([1, 2, 5, rng.uniform(1, 10)]) * 10.0 ** rng.randint(-9, 9)
        offset = step * rng.choice([0, 3, rng.uniform(-1e5, 1e5)])
        scaled = column(
            step=step,
            offset=offset,
            rounding=rng.choice(["down", "toward_zero"]),
            whole=rng.random() < 0.3,
            seen=(offset, offset + 2.5 * step),
        )
        code = rng.randint(-7, 6)
        low, high = lowest_value(scaled, code), highest_value(scaled, code)
        plain = plain_value(scaled, code, -math.inf, math.inf)
        assert [scaled.code(value) for value in (low, plain, high)] == [code] * 3
        beyond = max(scaled.whole and step >= 1, step / 1e5)
        assert (scaled.code(low - beyond), scaled.code(high + beyond)) == (code - 1, code + 1)


def test_a_sentinel_is_avoided_where_its_step_has_another_value():
    assert plain_value(column(step=10.0), -1, -math.inf, math.inf, [-10]) == -5


def test_ranges_in_words():
    assert range_text(column(step=0.1), 2, 4) == "0.2 to below 0.5"
    assert range_text(column(whole=True), 2, 4) == "2 to 4"
    assert range_text(column(whole=True), None, 4) == "4 or less"
    assert range_text(column(step=0.5, rounding="toward_zero"), 0, None) == "above -0.5"
    assert range_text(column(step=0.5, rounding="toward_zero"), -2, -1) == "above -1.5 to -0.5"


def test_an_end_in_words_is_never_rounded_into_the_next_step():
    assert range_text(column(step=20_000.0, whole=True), None, 0) == "19999 or less"
    assert range_text(column(step=1 / 3), 1, None) == "0.33333333 or more"
    milliseconds = column(offset=1.7e12 + 1, whole=True)
    assert range_text(milliseconds, 2, None) == "1700000000003 or more"

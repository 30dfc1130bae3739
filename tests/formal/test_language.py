import random
from contextlib import suppress

import pytest

from hdlgen.circuit import (
    CategoryColumn,
    ClassOutput,
    Encoding,
    NumberColumn,
    Range,
    TextColumn,
    ValueOutput,
)
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import InputError
from hdlgen.formal.conditions import holds
from hdlgen.formal.language import parse_monotone, parse_rule
from hdlgen.formal.syntax import MOST_CHARACTERS, MOST_NESTING
from tests.mutation import damaged

NUMBERS = [
    "age",
    "blood urea",
    "Urea (mg/dL)",
    "days in bed",
    "a:b",
    'say "x"',
    "order",
    "x\\y",
    "größe",
    "(\\d/n)",
]
ENCODING = Encoding(
    (
        *(
            NumberColumn(name=n, port=f"p{k}", low=0, high=99, seen=(0, 99))
            for k, n in enumerate(NUMBERS)
        ),
        CategoryColumn(
            name="band", port="band", categories=("<50", "not known", "black or white", "missing")
        ),
        CategoryColumn(name="stage", port="stage", categories=("1", "10", "2")),
        TextColumn(name="notes", words=("pain",), word_ports=("pain",)),
    )
)
OUTPUT = ClassOutput(("admit", ">50K", "not ill", 1))
ROW = dict.fromkeys(NUMBERS, 5) | {"order": None, "band": "<50", "stage": "10", "notes": "Pain."}
TRUTHS = {
    "age > 4": True,
    "age>5": False,
    "age ≥ 5 AND blood  urea = 5.0": True,
    "6 > age": True,
    "4 < age <= 4.5": False,
    "age > -1e1 && !(age <> 5)": True,
    "Urea (mg/dL) < 6 and `Urea (mg/dL)` > 4": True,
    "days in bed in (4, 5)": True,
    "days in bed not in [4, 5]": False,
    "a:b == 5 and x\\y == 5 and größe == 5": True,
    '"say ""x""" == 5 and say "x" == 5': True,
    "(\\d/n) == 5": True,
    "age < 1 and age < 1 or age > 1": True,
    "not age > 1 or age > 1": True,
    "order > 0 or order <= 0 or order != 3 or order not in (1)": False,
    "not order > 0": True,
    "order is missing and age is not missing": True,
    "band == <50": True,
    "band is not known or band == black or white or band is 'missing'": False,
    "band in {not known, '<50'}": True,
    "band is missing": False,
    "stage > 2 and stage != 2.0 and stage is not 1": True,
    "notes contains PAIN": True,
}


def rule(text):
    return parse_rule(text, ENCODING, OUTPUT)


@pytest.mark.parametrize(("text", "truth"), TRUTHS.items())
def test_meaning(text, truth):
    assert holds(rule(f"{text} => admit").condition, ROW) == truth


@pytest.mark.parametrize(
    ("text", "codes"),
    [(">50K", [1]), ("'admit'", [0]), ("not ill", [2]), ("not admit", [1, 2, 3]), ("1.0", [3])],
)
def test_conclusions(text, codes):
    assert rule(f"age>1=>{text}").allowed == tuple(Range(code, code) for code in codes)


def test_bounds_on_a_value():
    def allowed(text, scale):
        parsed = parse_rule(f"age > 1 => {text}", ENCODING, ValueOutput(scale, 1.0))
        return [code for code in range(-3, 4) if parsed.allows(code)]

    assert allowed("value >= 1.2", 0.1) == [2, 3]
    assert allowed("value > 1.2", 0.1) == [3]
    assert allowed("< 0.85", 0.1) == allowed("value >= 1.2", -0.1) == [-3, -2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agee > 1 => admit", "did you mean 'age'"),
        ("blod urea > 1 => admit", "did you mean 'blood urea'"),
        ("stage == 100 => admit", "did you mean '10'"),
        ("age > 1 => admt", "did you mean 'admit'"),
        ("age > > 1 => admit", "position 7: expected a name or value"),
        ("(age > 1 => admit", "position 10: .*'\\)'"),
        ("age > 1 and", "position 12: .*found the end"),
        ("age > '1 => admit", "position 7: this quote is never closed"),
        ("age > 1", "names no result"),
        ("", "position 1"),
        ("age > 1 mg => admit", "plain number"),
        ("age > 1e999 => admit", "plain number"),
        ("age > nan => admit", "plain number"),
        ("band > 1 => admit", "holds categories"),
        ("notes == pain => admit", "contains"),
        ("__import__('os').system('true') => admit", "syntax error"),
    ],
)
def test_errors(text, message):
    with pytest.raises(InputError, match=message):
        rule(text)


@pytest.mark.parametrize("wrap", ["({})", "not {}", "(age < 0 or age > 0 and {})"])
def test_nesting_has_a_limit(wrap):
    text = "age > 1"
    for _ in range(MOST_NESTING):
        text = wrap.format(text)
    assert holds(rule(f"{text} => admit").condition, ROW)
    with pytest.raises(InputError, match=f"limit is {MOST_NESTING}"):
        rule(f"{wrap.format(text)} => admit")


def test_huge_rules_are_refused():
    with pytest.raises(InputError, match="9,000 deep"):
        rule("(" * 9000 + "age > 1" + ")" * 9000 + " => admit")
    with pytest.raises(InputError, match="characters"):
        rule(" " * MOST_CHARACTERS + "age > 1 => admit")


def test_monotone():
    assert parse_monotone("a:b:down:>50K", ENCODING, OUTPUT) == Monotone("a:b", False, 1)
    assert parse_monotone("age:up", ENCODING, ValueOutput()) == Monotone("age", True)
    for text, message in {
        "age:up": "no order",
        "age": "is not COLUMN",
        "band:up:admit": "numbers",
    }.items():
        with pytest.raises(InputError, match=message):
            parse_monotone(text, ENCODING, OUTPUT)


def test_fuzz_gives_a_rule_or_a_clear_error():
    rng, parsed = random.Random(0), 0
    pieces = [piece for text in TRUTHS for piece in text.split()] + ["=>", "admit", "(", ")", "\0"]
    for _ in range(1500):
        mutant = damaged(f"{rng.choice(list(TRUTHS))} => admit".encode(), rng)
        soup = " ".join(rng.choices(pieces, k=rng.randrange(8))) + " => admit"
        for text in (mutant.decode(errors="surrogateescape"), soup):
            with suppress(InputError):
                assert holds(rule(text).condition, ROW) in (True, False)
                parsed += 1
    assert parsed > 30

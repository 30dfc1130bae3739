"""Parse rules and monotonicity constraints against a circuit's columns and classes."""

import math
import re
from fractions import Fraction
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from hdlgen.circuit import (
    CategoryColumn,
    ClassOutput,
    Column,
    Encoding,
    NumberColumn,
    Output,
    Range,
    TextColumn,
    ValueOutput,
)
from hdlgen.circuit.columns import category_text, words_of
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import InputError, option, unknown_name
from hdlgen.formal.conditions import (
    AllOf,
    Among,
    AnyOf,
    Bound,
    Condition,
    Contains,
    Missing,
    Not,
    Rule,
    holds,
)
from hdlgen.formal.syntax import parse, phrase_text, unquoted
from hdlgen.formal.values import lowest_value

LARGEST_NUMBER = 1e100
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_SPELLINGS = {"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_MIRRORED = str.maketrans("<>", "><")
_FAR = 1 << 512


def parse_condition(text: str, encoding: Encoding) -> Condition:
    condition, conclusion = _parse(text, encoding)
    if conclusion is not None:
        raise InputError(f"{text!r} must be a condition alone; leave out '=>' and what follows")
    return condition


def parse_rule(text: str, encoding: Encoding, output: Output) -> Rule:
    condition, conclusion = _parse(text, encoding)
    if not conclusion:
        raise InputError(
            f"syntax error at position {len(text) + 1}: the rule {text!r} names no result; "
            'write CONDITION => CLASS, as in "urea > 18.2 => admit"'
        )
    if isinstance(output, ValueOutput):
        return Rule(text.strip(), condition, (_allowed_values(conclusion, output),))
    denied = conclusion not in output.names and re.fullmatch(r"(?is)not\s+(.+)", conclusion)
    named = class_index(denied[1] if denied else conclusion, output)
    others = [index for index in range(len(output.classes)) if index != named]
    return Rule(
        text.strip(), condition, tuple(Range(i, i) for i in (others if denied else [named]))
    )


def parse_monotone(text: str, encoding: Encoding, output: Output) -> Monotone:
    given = f"{option('monotone')} {text!r}"
    parts = re.fullmatch(r"(?is)\s*(.+?)\s*:\s*(up|down)\s*(?::\s*(.+?)\s*)?", text)
    if not parts:
        raise InputError(f"{given} is not COLUMN:up|down[:CLASS], as in age:up:admit")
    column, up = find_column(parts[1], encoding), parts[2].lower() == "up"
    if not isinstance(column, NumberColumn):
        raise InputError(
            f"{option('monotone')} needs numbers, but column {column.name!r} holds categories or "
            "text, which have no order; use a rule"
        )
    if isinstance(output, ValueOutput):
        if parts[3]:
            raise InputError(f"{given} names a class, but a value is predicted")
    elif parts[3]:
        return Monotone(column.name, up, class_index(parts[3], output))
    elif not output.ordered:
        raise InputError(
            f"{given} names no class, and the classes have no order; add one, as in "
            f"{column.name}:{parts[2]}:{output.names[0]}, or order them with {option('classes')}"
        )
    return Monotone(column.name, up)


def find_column(name: str, encoding: Encoding) -> Column:
    known = any(column.name == name for column in encoding.columns)
    return encoding.column(name if known else unquoted(name))


def class_index(name: str, output: ClassOutput) -> int:
    return output.names.index(_known("class", name, output.names))


def _known(kind: str, name: str, names: Any) -> str:
    number = _number(name)
    for spelling in (name, unquoted(name), name if number is None else category_text(number)):
        if spelling in names:
            return spelling
    raise unknown_name(kind, unquoted(name), names)


def _allowed_values(conclusion: str, output: ValueOutput) -> Range:
    parts = re.fullmatch(rf"(?s)(.*?)\s*([<>])(=?)\s*({_NUMBER})", conclusion)
    if not parts or unquoted(parts[1]) not in ("", "value", output.column):
        raise InputError(
            f"this circuit predicts a value, so a rule ends in a bound such as '=> value >= 10', "
            f"not {conclusion!r}"
        )
    bound = Fraction(_require_number(parts[4], "the bound"))
    code = round((bound - Fraction(output.offset)) / Fraction(output.scale), 9)
    if (parts[2] == ">") == (output.scale > 0):
        return Range(math.ceil(code) if parts[3] else math.floor(code) + 1, _FAR)
    return Range(-_FAR, math.floor(code) if parts[3] else math.ceil(code) - 1)


def _parse(text: str, encoding: Encoding) -> tuple[Condition, str | None]:
    columns = encoding.columns
    categories = (name for c in columns if isinstance(c, CategoryColumn) for name in c.categories)
    body, *conclusion = parse(text, (column.name for column in columns), categories).children
    return _condition(body, encoding), str(conclusion[0])[2:].strip() if conclusion else None


def _condition(node: Any, encoding: Encoding) -> Condition:
    if node.data in ("any_of", "all_of", "group", "negation"):
        parts = tuple([_condition(child, encoding) for child in node.children])
        if node.data == "negation":
            return Not(parts[0])
        return AnyOf(parts) if node.data == "any_of" else AllOf(parts)
    phrases = [phrase_text(child) for child in node.children if isinstance(child, Tree)]
    tokens = [child for child in node.children if isinstance(child, Token)]
    if node.data == "comparison":
        links = zip(pairwise(phrases), tokens, strict=True)
        return AllOf(tuple(_link(*pair, _SPELLINGS.get(op, op), encoding) for pair, op in links))
    column, denied = encoding.column(phrases[0]), any(token.type == "NOT_SO" for token in tokens)
    if node.data == "contains":
        return _contains(column, phrases[1])
    if node.data == "among":
        return _among(column, phrases[1:], denied)
    _refuse_text(column)
    return Not(Missing(column.name)) if denied else Missing(column.name)


def _link(left: str, right: str, operator: str, encoding: Encoding) -> Condition:
    """One comparison, with the column on either side."""
    names = {column.name for column in encoding.columns}
    if left not in names and (right in names or (_number(left) is not None and not _number(right))):
        left, right, operator = right, left, operator.translate(_MIRRORED)
    column = encoding.column(left)
    if operator in ("==", "!="):
        return _among(column, [right], operator == "!=")
    _refuse_text(column)
    number = _require_number(right, f"what {column.name!r} is compared with")
    bound = Bound(column.name, number, up=">" in operator, strict="=" not in operator)
    if not isinstance(column, CategoryColumn):
        return bound
    numbers = {name: _number(name) for name in column.categories}
    if None in numbers.values():
        raise InputError(
            f"column {column.name!r} holds categories, which {operator} can't order; "
            "use ==, != or in (...)"
        )
    chosen = (name for name, value in numbers.items() if holds(bound, {column.name: value}))
    return Among(column.name, frozenset(chosen), takes_others=True)


def _among(column: Column, values: list[str], denied: bool) -> Condition:
    _refuse_text(column)
    if isinstance(column, CategoryColumn):
        kind = f"{column.name!r} category"
        chosen = frozenset(_known(kind, value, column.categories) for value in values)
        members = frozenset(column.categories) - chosen if denied else chosen
        return Among(column.name, members, takes_others=denied)
    assert isinstance(column, NumberColumn)
    numbers = [_require_number(value, f"what {column.name!r} is compared with") for value in values]
    if denied:
        return AllOf(tuple(AnyOf(_sides(column, number, strict=True)) for number in numbers))
    return AnyOf(tuple(AllOf(_sides(column, number, strict=False)) for number in numbers))


def _sides(column: NumberColumn, number: float, strict: bool) -> tuple[Bound, ...]:
    """The bounds on either side of a number.

    Whole numbers beyond a port count as equal to its end. Otherwise `smoker != 0` would be met
    by -1, which the circuit reads as 0.
    """
    ends = {False: lowest_value(column, column.low), True: lowest_value(column, column.high)}
    counted = column.is_whole and column.step == 1
    beyond = [side for side, end in ends.items() if counted and number == end]
    sides = [side for side in (False, True) if side not in beyond[:1]]
    return tuple(Bound(column.name, number, side == strict, strict) for side in sides)


def _contains(column: Column, phrase: str) -> Condition:
    if not isinstance(column, TextColumn):
        raise InputError(f"'contains' needs a text column, and {column.name!r} is not one; use ==")
    if len(words := words_of(phrase)) != 1:
        raise InputError(f"'contains' takes one word, not {phrase!r}; join several with 'and'")
    return Contains(column.name, _known(f"{column.name!r} word", words[0], column.words))


def _refuse_text(column: Column) -> None:
    if isinstance(column, TextColumn):
        raise InputError(f"column {column.name!r} is text; test it with 'contains WORD'")


def _number(text: str) -> float | None:
    text = text.replace("\N{MINUS SIGN}", "-").lower()
    return float(text) if re.fullmatch(_NUMBER, text) else {"true": 1.0, "false": 0.0}.get(text)


def _require_number(text: str, role: str) -> float:
    number = _number(text)
    if number is None or abs(number) > LARGEST_NUMBER:
        raise InputError(
            f"{role} must be a plain number within ±{LARGEST_NUMBER:g}, not {text[:40]!r}; "
            "leave out units, and test for a missing cell with 'is missing'"
        )
    return number

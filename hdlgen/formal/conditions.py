"""The conditions of rules, with names resolved. Every comparison is false on a missing cell."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hdlgen.circuit import Range
from hdlgen.circuit.columns import words_of
from hdlgen.formal.fields import Row


@dataclass(frozen=True)
class Bound:
    """The value is above the number (below it, if not `up`), or equal to it unless `strict`."""

    column: str
    number: float
    up: bool
    strict: bool


@dataclass(frozen=True)
class Among:
    """`takes_others` says that, as it was written, it may hold for an unknown category too."""

    column: str
    categories: frozenset[str]
    takes_others: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Missing:
    column: str


@dataclass(frozen=True)
class Contains:
    column: str
    word: str


@dataclass(frozen=True)
class Not:
    part: "Condition"


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


Atom = Bound | Among | Missing | Contains
Condition = Atom | Not | AllOf | AnyOf


@dataclass(frozen=True)
class Rule:
    """Wherever the condition holds, the output's code lies in one of the `allowed` ranges."""

    text: str
    condition: Condition
    allowed: tuple[Range, ...]

    def allows(self, code: int) -> bool:
        return any(low <= code <= high for low, high in self.allowed)


def signed_atoms(condition: Condition, truth: bool = True) -> Iterator[tuple[Atom, bool]]:
    """Each atom, and the truth value with which it helps to meet the condition."""
    if isinstance(condition, Not):
        yield from signed_atoms(condition.part, not truth)
    elif isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from signed_atoms(part, truth)
    else:
        yield condition, truth


def atoms(condition: Condition) -> Iterator[Atom]:
    return (atom for atom, _ in signed_atoms(condition))


def meeting_bounds(condition: Condition) -> Iterator[Bound]:
    """The bounds, with those under a `not` turned round."""
    for atom, truth in signed_atoms(condition):
        if isinstance(atom, Bound):
            yield atom if truth else Bound(atom.column, atom.number, not atom.up, not atom.strict)


def met_by_missing(*conditions: Condition) -> set[str]:
    """The columns in which a missing cell helps to meet a condition."""
    signed = (pair for each in conditions for pair in signed_atoms(each))
    return {atom.column for atom, truth in signed if truth == isinstance(atom, Missing)}


def named_columns(*conditions: Condition) -> list[str]:
    return list(dict.fromkeys(atom.column for each in conditions for atom in atoms(each)))


def asked_missing(*conditions: Condition) -> set[str]:
    """The columns that are tested for being missing."""
    return {atom.column for each in conditions for atom in atoms(each) if isinstance(atom, Missing)}


def holds(condition: Condition, row: Row) -> bool:
    """The truth of a condition for raw cells, with no codes involved."""
    if isinstance(condition, Not):
        return not holds(condition.part, row)
    if isinstance(condition, AllOf | AnyOf):
        truths = [holds(part, row) for part in condition.parts]
        return all(truths) if isinstance(condition, AllOf) else any(truths)
    cell = row[condition.column]
    if cell is None or isinstance(condition, Missing):
        return cell is None and isinstance(condition, Missing)
    if isinstance(condition, Among):
        return cell in condition.categories
    if isinstance(condition, Contains):
        return condition.word in words_of(cell)
    if cell == condition.number:
        return not condition.strict
    return bool(cell > condition.number) == condition.up

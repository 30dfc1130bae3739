"""A monotonicity constraint on one column."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Monotone:
    """Raising `column` alone (lowering it, if not `up`) never turns a class into another one.

    With no `class_index`, it never lowers the class's index, or the predicted value.
    """

    column: str
    up: bool
    class_index: int | None = None

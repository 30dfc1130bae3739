"""What a block's C form fills in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hdlgen.synth.c.expressions import Condition, Value

Step = list[str]


@dataclass
class Code:
    """`outputs` has the variable of each output that is read, by its number.

    A form gives each of them an expression, or computes it in a step. An expression that is just
    an element of an array may have a step too, which fills the array. `helpers` are whole
    functions, by name, and their names start with `prefix`.
    """

    name: str
    prefix: str
    outputs: Mapping[int, Value]
    helpers: dict[str, str]
    expressions: dict[int, Condition | str] = field(default_factory=dict)
    steps: list[tuple[list[int], Step]] = field(default_factory=list)

    def step(self, outputs: Iterable[int], statements: Iterable[str]) -> None:
        """Statements that declare these outputs' variables and set them."""
        self.steps.append((list(outputs), list(statements)))

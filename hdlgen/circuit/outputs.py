"""A circuit's output ports, and what their codes mean."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError, unknown_name

Label = str | int | float | bool

# The method that learns a risk score, and the output port that carries its total.
SCORE = "score"


class _Output(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    # The table column that was learned, if it had a name.
    column: str | None = None


class ClassOutput(_Output, frozen=True, tag="class"):
    """The port `label` carries an index into `classes`.

    `ordered` says that the order means something: the user gave it, or the labels are numbers.
    """

    port: ClassVar[str] = "label"

    classes: tuple[Label, ...]
    ordered: bool = False

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes) or not self.classes:
            raise InputError(f"the classes must be distinct, and not {self.classes}")

    @property
    def names(self) -> list[str]:
        return [category_text(label) for label in self.classes]

    def index(self, label: object) -> int:
        """The code of a class, given as itself or as the user typed it."""
        if (name := category_text(label)) in self.names:
            return self.names.index(name)
        raise unknown_name("class", name, self.names)

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        alike = len({type(label) for label in self.classes}) == 1
        return np.array(self.classes, dtype=None if alike else object)[codes.astype(np.int64)]

    def as_targets(self, codes: NDArray[Any]) -> NDArray[Any]:
        """The codes in the form of a dataset's targets, to be scored against them."""
        return codes


class ValueOutput(_Output, frozen=True, tag="value"):
    """The port `value` carries a code, and the prediction is `code * scale + offset`."""

    port: ClassVar[str] = "value"

    scale: float = 1.0
    offset: float = 0.0

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        return codes.astype(np.float64) * self.scale + self.offset

    def as_targets(self, codes: NDArray[Any]) -> NDArray[Any]:
        return self.decode(codes)


Output = ClassOutput | ValueOutput


class ExtraOutput(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An output port beside `label` or `value`. It is as wide as the range of its wire."""

    port: str
    wire: int

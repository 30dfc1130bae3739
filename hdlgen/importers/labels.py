"""Map a model's classes to the names and the order that the user gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import Builder, Circuit, ClassOutput, Output, ValueOutput
from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError, listed, option
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.model import Source


@dataclass(frozen=True)
class Labelling:
    """`own` is the output in the model's order, and `places` says where each class moves to."""

    own: Output
    output: Output
    places: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()

    def answers(self, predictions: NDArray[Any]) -> NDArray[Any]:
        return predictions if self.places is None else self.places[predictions]

    def applied(self, circuit: Circuit) -> Circuit:
        """The circuit with its classes reordered after the argmax, so ties fall as in the model."""
        if self.places is None or self.own == self.output:
            return circuit
        builder = Builder.extending(circuit)
        order = CascadeBuilder(builder)
        order.lookup(circuit.result, range(len(self.places)), self.places.tolist())
        order.end_tree()
        return builder.finish(circuit.method, order.add("class_order")[0], self.output)


def labelling(
    source: Source, stated: Sequence[Any] = (), found: Sequence[Any] = (), column: str | None = None
) -> Labelling:
    """`stated` are the user's classes in order, and `found` the sorted labels of a table.

    Either can give names to a model that only numbers its classes.
    """
    if source.classes is None:
        if len(stated):
            raise InputError(f"{source.name} predicts a value, so leave {option('classes')} out")
        return Labelling(ValueOutput(column=column), ValueOutput(column=column))
    labels, notes = [_storable(label) for label in source.classes], []
    names = [category_text(label) for label in labels]
    wanted = [_storable(label) for label in (stated if len(stated) else found)]
    if not set(map(category_text, wanted)) <= set(names) or 0 < len(stated) != len(names):
        if names != list(map(str, range(len(names)))) or len(wanted) != len(names):
            given = "the classes given" if len(stated) else f"the labels in {column!r}"
            raise InputError(
                f"{given} are {listed(wanted)}, but those of {source.name} are {listed(names)}; "
                "use the model's, or name each of its numbered classes in order with "
                + option("classes")
            )
        labels, names = wanted, list(map(category_text, wanted))
        notes.append(f"The model's classes, from 0 up, are taken to be {listed(names)}.")
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
    if len(stated):
        order = [names.index(category_text(label)) for label in wanted]
    else:
        order = np.argsort(numbers if numbers.notna().all() else names, kind="stable").tolist()
    ordered = bool(len(stated) or numbers.notna().all())
    own = ClassOutput(tuple(labels), ordered, column=column)
    output = replace(own, classes=tuple(labels[at] for at in order))
    return Labelling(own, output, np.argsort(order), tuple(notes))


def _storable(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)

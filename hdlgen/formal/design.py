"""The design under verification."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import Circuit
from hdlgen.errors import CheckError
from hdlgen.formal.fields import Fields, Levels, Row, row_text
from hdlgen.formal.limits import SECONDS
from hdlgen.logic.aig import Aig
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.words import Word
from hdlgen.synth.decision import classifier_aig
from hdlgen.synth.ports import AigRunner, main_output_aig


@dataclass(frozen=True)
class Design:
    """An AIG, with the circuit that gives its ports their meaning. Only the AIG is evaluated.

    A signal circuit's clocked AIG gives way to its classifier's, whose inputs are the features.
    """

    circuit: Circuit
    aig: Aig

    def __post_init__(self) -> None:
        if self.aig.latches:
            object.__setattr__(self, "aig", classifier_aig(self.circuit, self.aig, SECONDS))

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.circuit.encoding)

    @cached_property
    def main_aig(self) -> Aig:
        """The AIG of the main output, which is the one that proofs and explanations are about."""
        return main_output_aig(self.circuit, self.aig)

    @cached_property
    def runner(self) -> AigRunner:
        return AigRunner(self.circuit, self.aig)

    def output(self, logic: AigBuilder, port_bits: Sequence[int]) -> Word:
        """Instantiate the AIG in `logic` on these input bits, and return its main output."""
        return Word(logic, logic.insert(self.main_aig, port_bits), self.circuit.output_range.signed)

    def decide(self, levels: Levels) -> NDArray[Any]:
        return self.runner.on_codes(self.fields.codes(levels))

    def replay(self, rows: Sequence[Row], missing: tuple[str, ...] = ()) -> list[int]:
        """Simulate raw rows, with only these sentinels, as a port can carry the others' codes."""
        encoding = msgspec.structs.replace(self.circuit.encoding, missing=missing)
        return self.runner.on_codes(encoding.encode(pd.DataFrame(rows, dtype=object))).tolist()

    def answer(self, code: int) -> Any:
        """The class or value that an output code stands for."""
        return self.circuit.output.decode(np.array([code])).tolist()[0]


def require_replayed(confirmed: object, rows: Sequence[Row]) -> None:
    if not confirmed:
        raise CheckError(
            "the simulator does not confirm what the solver found, which is a fault in hdlgen: "
            + "; ".join(map(row_text, rows[:2]))
        )

"""The circuit that a caller names, and the rows that they give it."""

from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from hdlgen.artifacts.folder import BuildFolder, unrolled_outputs
from hdlgen.artifacts.saving import PROOF_SECONDS
from hdlgen.circuit import Circuit
from hdlgen.errors import InputError
from hdlgen.formal.design import Design
from hdlgen.logic.aig import Aig
from hdlgen.synth.netlist import netlist_of


def open_circuit(given: Any) -> "Opened":
    return given if isinstance(given, Opened) else Opened(given)


class Opened:
    """A `Circuit`, a fitted estimator or a build folder, with its AIG and what its build measured.

    Only a `folder` keeps proofs. The AIG of anything else is synthesised and checked on first use.
    """

    def __init__(self, given: Any) -> None:
        given = BuildFolder(given) if isinstance(given, str | PathLike) else given
        self._given, self.folder = given, given if isinstance(given, BuildFolder) else None
        circuit = self.folder.circuit if self.folder else getattr(given, "circuit_", given)
        if not isinstance(circuit, Circuit):
            raise InputError(
                "circuit must be a Circuit, a fitted hdlgen estimator or the path of a build "
                f"folder, not this {type(given).__name__}"
            )
        self.circuit = circuit

    @property
    def summary(self) -> dict[str, Any]:
        return self.folder.summary if self.folder else getattr(self._given, "summary_", {})

    @cached_property
    def aig(self) -> Aig:
        if self.folder:
            return self.folder.aig
        netlist = netlist_of(self.circuit)
        netlist.check(PROOF_SECONDS)
        return netlist.aig

    @cached_property
    def design(self) -> Design:
        return Design(self.circuit, self.aig)

    def outputs(self, rows: pd.DataFrame) -> dict[str, NDArray[Any]]:
        """Every output's code for each row, from the AIG wherever one can be made."""
        circuit = self.circuit
        if self.folder and self.folder.is_folded:
            # folded.v has only the main output.
            extra = {
                out.port: circuit.evaluate(circuit.encoding.encode(rows), out.port)
                for out in circuit.extra_outputs
            }
            return {circuit.output.port: self.folder.run(rows), **extra}
        return unrolled_outputs(circuit, lambda: self.aig, rows)

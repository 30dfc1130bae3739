"""The integer IR: the specification that every back end matches bit for bit."""

import html
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.blocks.base import number_wires
from hdlgen.circuit.calibration import Calibration
from hdlgen.circuit.columns import Codes, Port
from hdlgen.circuit.cost import ANDS, CostModel
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.front_end import FrontEnd
from hdlgen.circuit.names import AMARANTH_NAMES, is_identifier
from hdlgen.circuit.outputs import SCORE, ClassOutput, ExtraOutput, Output
from hdlgen.circuit.ranges import Range
from hdlgen.errors import InputError

# Rows are evaluated in chunks that hold about this many wire values.
VALUES_AT_ONCE = 1 << 24


class Circuit(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """An input encoding, blocks in the order that they compute, and the meaning of the result.

    Wires are numbered: first the ports, then each block's outputs. `result` drives the main
    output, `label` or `value`, which `output` describes. With a `front_end` it is a signal circuit:
    the encoding's columns are then the features that the front end measures in each window.
    """

    method: str
    encoding: Encoding
    blocks: tuple[AnyBlock, ...]
    result: int
    output: Output
    extra_outputs: tuple[ExtraOutput, ...] = ()
    front_end: FrontEnd | None = None
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if len(self.outputs) <= len(self.extra_outputs):
            raise InputError("two output ports have the same name")
        for port, wire in self.outputs.items():
            if not is_identifier(port):
                raise InputError(f"{port!r} is not a Verilog port name")
            if port in self.encoding.wires:
                raise InputError(f"an input port has the output's name, {port!r}")
            if not 0 <= wire < len(self.ranges):
                raise InputError(f"the output {port!r} is wire {wire}, which does not exist")
        if len({block.name for block in self.blocks}) != len(self.blocks):
            raise InputError("two blocks have the same name")
        if taken := AMARANTH_NAMES.intersection([*self.encoding.wires, *self.outputs]):
            raise InputError(f"Amaranth can't take a port called {min(taken)!r}")
        if Range.union([self.ranges[self.result], self.output_range]) != self.output_range:
            raise InputError("the result can take a value that names no class")
        if front_end := self.front_end:
            if front_end.feature_ranges != [port.domain for port in self.encoding.ports]:
                raise InputError("the ports must have the ranges of the front end's features")
            if twice := self.outputs.keys() & {*front_end.channels.wires, *front_end.control_ports}:
                raise InputError(f"two ports are called {min(twice)!r}")

    def __repr__(self) -> str:
        columns, blocks = len(self.encoding.columns), len(self.blocks)
        return f"<Circuit by {self.method}: {columns} columns, {blocks} blocks>"

    def _repr_html_(self) -> str | None:
        """A notebook shows the scorecard, if there is one."""
        from hdlgen.circuit.scorecards import scorecard

        lines = scorecard(self)
        return "<pre>{}</pre>".format(html.escape("\n".join(lines))) if lines else None

    def replace(self, **changes: Any) -> "Circuit":
        """A checked copy with some fields changed, and all the others kept."""
        return Circuit(**msgspec.structs.asdict(self) | changes)

    @property
    def classifier(self) -> "Circuit":
        """The combinational part alone: a table circuit, whose columns are a signal's features."""
        return self.replace(front_end=None) if self.front_end else self

    def require_front_end(self) -> FrontEnd:
        if self.front_end is None:
            raise InputError("this circuit takes a table's rows, not a signal's samples")
        return self.front_end

    def with_encoding(self, encoding: Encoding) -> "Circuit":
        """The same logic behind an encoding that has more ports, which renumbers the wires."""
        old, replace = self.encoding.ports, msgspec.structs.replace
        later = range(len(encoding.ports), len(self.ranges) + len(encoding.ports) - len(old))
        moved = [*(encoding.wires[port.name] for port in old), *later]
        return self.replace(
            encoding=encoding,
            blocks=tuple(replace(b, inputs=tuple(moved[w] for w in b.inputs)) for b in self.blocks),
            result=moved[self.result],
            extra_outputs=tuple(replace(out, wire=moved[out.wire]) for out in self.extra_outputs),
        )

    @cached_property
    def _layout(self) -> tuple[list[Range], list[range]]:
        ranges, wires = number_wires((port.span for port in self.encoding.ports), self.blocks)
        for block, driven in zip(self.blocks, wires, strict=True):
            block.require(driven, "it has no outputs")
        return ranges, wires

    @property
    def ranges(self) -> list[Range]:
        """The range of every wire, for any code that the ports can carry."""
        return self._layout[0]

    @property
    def block_wires(self) -> list[range]:
        """The wires that each block drives."""
        return self._layout[1]

    @property
    def output_range(self) -> Range:
        if isinstance(self.output, ClassOutput):
            return Range(0, len(self.output.classes) - 1)
        return self.ranges[self.result]

    @property
    def outputs(self) -> dict[str, int]:
        """The wire that drives each output port, by the port's name, the main output first."""
        return {self.output.port: self.result} | {out.port: out.wire for out in self.extra_outputs}

    @property
    def output_ports(self) -> list[Port]:
        """The ports of `outputs`, with their ranges."""
        extra = (Port(out.port, self.ranges[out.wire]) for out in self.extra_outputs)
        return [Port(self.output.port, self.output_range), *extra]

    def class_output(self, purpose: str) -> ClassOutput:
        """The classes, for a purpose that a regression circuit can't serve."""
        if not isinstance(self.output, ClassOutput):
            raise InputError(f"{purpose} needs classes, but this circuit predicts a value")
        return self.output

    def input_ranges(self, block: AnyBlock) -> list[Range]:
        return [self.ranges[wire] for wire in block.inputs]

    def driver(self, wire: int) -> tuple[AnyBlock, int] | None:
        """The block that drives a wire, and which of its outputs that is; None for a port."""
        for block, wires in zip(self.blocks, self.block_wires, strict=True):
            if wire in wires:
                return block, wire - wires.start
        return None

    def cost(self, costs: CostModel) -> float:
        """The estimated size, before synthesis."""
        logic = sum(block.cost(self.input_ranges(block), costs) for block in self.blocks)
        return logic + (self.front_end.cost(costs) if self.front_end else 0)

    def estimate_ands(self) -> int:
        return round(self.cost(ANDS))

    def trace(self, codes: Codes) -> list[Values]:
        """The values of every wire for these rows of port codes."""
        return trace_blocks(self.blocks, codes)

    def evaluate(self, codes: Codes, port: str | None = None) -> NDArray[Any]:
        """The code on an output port, the main one by default, for each row of input codes."""
        wire = self.outputs[port or self.output.port]
        parts = [self.trace(codes[rows])[wire].copy() for rows in self._chunks(len(codes))]
        result = np.concatenate([np.zeros(0, np.int64), *parts])
        return result.astype(np.int64) if self.ranges[wire].width < 64 else result

    def values(self, codes: Codes, wires: Sequence[int]) -> Values:
        """The values of these wires, by wire and row."""
        traces = (self.trace(codes[rows]) for rows in self._chunks(len(codes)))
        parts = [np.array([trace[wire] for wire in wires]) for trace in traces if wires]
        return np.concatenate([np.zeros((len(wires), 0), np.int64), *parts], axis=1)

    def predict_proba(self, rows: Any) -> NDArray[np.float64]:
        """For each row of raw cells, the probability of each of `output.classes`."""
        from hdlgen.circuit.probabilities import probabilities, require_calibration

        require_calibration(self)
        return probabilities(self, self.checked(rows))

    @cached_property
    def read_columns(self) -> set[str]:
        """The columns that some block or output reads."""
        read = {*self.outputs.values(), *(wire for block in self.blocks for wire in block.inputs)}
        return {column.name for wire, column in enumerate(self.encoding.owners) if wire in read}

    @property
    def optional_columns(self) -> set[str]:
        """Those that a table may lack, since a risk score needs only what is on its card."""
        names = {column.name for column in self.encoding.columns}
        return names - self.read_columns if self.method == SCORE else set()

    def checked(self, rows: Any) -> pd.DataFrame:
        """The circuit's columns of rows that are to be answered."""
        return self.encoding.checked(rows, self.optional_columns)

    def encode_read(self, rows: Any) -> Codes:
        """Port codes, left at zero in the columns that nothing reads, to save time."""
        return self.encoding.encode(rows, self.read_columns)

    def predict(self, rows: Any) -> NDArray[Any]:
        """The user's own labels, or values, for a DataFrame or array of raw cells.

        A signal circuit takes (windows, samples, channels), or one recording's samples.
        """
        if self.front_end:
            return self.output.decode(self.evaluate(self.front_end.feature_codes(rows)))
        frame = self.checked(rows)
        parts = [self.evaluate(self.encoding.encode(frame[at])) for at in self._chunks(len(frame))]
        return self.output.decode(np.concatenate([np.zeros(0, np.int64), *parts]))

    def _chunks(self, rows: int) -> Iterator[slice]:
        size = max(1024, VALUES_AT_ONCE // len(self.ranges))
        return (slice(start, start + size) for start in range(0, rows, size))


def trace_blocks(blocks: Sequence[AnyBlock], codes: Codes) -> list[Values]:
    wires = list(np.asarray(codes, np.int64).T)
    for block in blocks:
        inputs = [wires[wire] for wire in block.inputs]
        wires += list(block.evaluate(np.array(inputs).reshape(len(inputs), len(codes))))
    return wires

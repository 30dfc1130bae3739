"""Compile a circuit's C, and put rows of codes and of values through it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Circuit, Codes, Encoding, NumberColumn
from hdlgen.circuit.columns import sentinel_numbers, sentinels
from hdlgen.synth.c.program import SOURCE, function_name
from hdlgen.synth.templates import render
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import scratch_folder

Doubles = NDArray[np.float64]


class Ran(NamedTuple):
    """`answers` has a column for each output; for a signal, `step`'s result and any `triggered`."""

    answers: Codes
    encoded: Codes


def run_c(
    circuit: Circuit,
    files: Mapping[str, str],
    name: str,
    codes: Codes,
    values: Doubles,
    *,
    flags: Sequence[str] = (),
    seconds: float | None = None,
) -> Ran:
    calls = [f"{name}_{function_name(circuit, port)}(codes)" for port in circuit.outputs]
    if front_end := circuit.front_end:
        calls = [f"{name}_step(&state, codes)", *["state.triggered"] * front_end.is_triggered]
    harness = render("harness.c", name=name, calls=calls, is_signal=bool(front_end))
    with scratch_folder({**files, "harness.c": harness}) as folder:
        np.asarray(codes, np.int64).tofile(folder / "codes.bin")
        np.asarray(values, np.float64).tofile(folder / "values.bin")
        command = [str(find_tool("cc")), "-std=c99", *flags, "-o", "harness", "harness.c", SOURCE]
        run_tool(command, folder, seconds=seconds)
        run_tool([folder / "harness"], folder, name="the compiled C", seconds=seconds)
        answers, encoded = (np.fromfile(folder / f"{n}.bin", np.int64) for n in Ran._fields)
    return Ran(answers.reshape(-1, len(calls)), encoded.reshape(-1, codes.shape[1]))


def probe_values(encoding: Encoding, count: int) -> tuple[Doubles, Codes]:
    """Values on and beside the codes' edges, and the codes that the C encoder must give them."""
    rng, values = np.random.default_rng(0), np.full((count, len(encoding.columns)), np.nan)
    cells: dict[str, object] = {}
    for own, column in zip(values.T, encoding.columns, strict=True):
        cells[column.name] = own
        if isinstance(column, NumberColumn):
            codes = rng.integers(column.low - 1, column.high + 2, 32).tolist()
            edges = rng.choice([column.value(code) for code in codes], count)
            near = rng.choice([0, 0, 4e-7, 5e-7, 6e-7, 0.3], count) * rng.choice([-1, 1], count)
            own[:] = np.nextafter(edges, edges + rng.integers(-1, 2, count)) + near * column.step
            marks = sentinel_numbers(sentinels(encoding.missing, column.name))
            odd = [np.nan, np.inf, -np.inf, 1e300, -1e300, -0.0, *marks][:count]
            own[rng.permutation(count)[: len(odd)]] = odd
        elif isinstance(column, CategoryColumn):
            unseen = "?" + "".join(column.categories)
            indices = rng.integers(-1, len(column.categories) + 1, count)
            own[:] = np.where(indices < 0, np.nan, indices)
            cells[column.name] = np.array([*column.categories, unseen, None], object)[indices]
    return values, encoding.encode(pd.DataFrame(cells))

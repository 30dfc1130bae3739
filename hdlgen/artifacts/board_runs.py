"""Send rows or samples through a board that holds a folder's circuit."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.boards.catalogue import FAMILIES
from hdlgen.boards.fitting import estimate_stages
from hdlgen.boards.frames import FoldedFrames, frames_of
from hdlgen.boards.host import BATCH, Line, Link, open_serial
from hdlgen.boards.simulated import SimulatedBoard, SimulatedFoldedBoard
from hdlgen.circuit import Codes
from hdlgen.data.reading import Rows
from hdlgen.data.signal_rows import SignalRows
from hdlgen.gateware.folded.planning import plans_within
from hdlgen.logic.clocked import TRIGGER
from hdlgen.logic.stages import cut
from hdlgen.progress import log, track
from hdlgen.synth.folding import stated_cycles
from hdlgen.synth.playing import expected_answers

SIMULATED = "sim"
ROWS_AT_ONCE = 8 * BATCH


@contextmanager
def connect(folder: BuildFolder, port: str, baud: int, patience: float) -> Iterator[Link]:
    """A link to a board that has shown that it holds this folder's circuit."""
    folded = FoldedFrames(folder.circuit)
    opened = (
        nullcontext(_simulated(folder)) if port == SIMULATED else open_serial(port, baud, patience)
    )
    with opened as line:
        link = Link(line, folded, baud, patience)
        # The key tells a folded form of this model from an unrolled one.
        found = link.identify()
        if found.model == folded.identity.model and found.key != folded.identity.key:
            link = Link(line, frames_of(folder.circuit, folder.main_aig), baud, patience)
        link.check_board()
        yield link


def _simulated(folder: BuildFolder) -> Line:
    log.info("making the simulated board")
    if folder.is_folded:
        plan = plans_within(folder.circuit, stated_cycles(folder.folded_verilog))[0]
        return SimulatedFoldedBoard(FoldedFrames(folder.circuit), plan)
    staged = cut(folder.main_aig, estimate_stages(folder.main_aig, FAMILIES["ice40"], 12))
    return SimulatedBoard(frames_of(folder.circuit, folder.main_aig), staged)


def run_on_board(
    link: Link, folder: BuildFolder, rows: Rows, most: int | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The board's output code for each row, window or event, and the model's."""
    circuit, pairs = folder.circuit, list[tuple[int | str, int | str]]()
    if isinstance(rows, SignalRows):
        for samples in track(_stretches(rows, most), "replaying"):
            pairs += _paired(replay(link, samples), expected_answers(circuit, samples))
    else:
        size, features = 8 if folder.is_folded else ROWS_AT_ONCE, rows.features[:most]
        for start in track(range(0, len(features), size), f"blocks of {size} rows"):
            codes = circuit.encoding.encode(features[start : start + size])
            pairs += zip(link.ask(codes), circuit.evaluate(codes).tolist(), strict=True)
    answers, expected = np.array(pairs, object).reshape(-1, 2).T
    return answers, expected


def _stretches(rows: SignalRows, most: int | None) -> list[NDArray[Any]]:
    """The samples to play from each restart, as far as the first windows or events reach."""
    front_end, end = rows.circuit.require_front_end(), len(rows.samples)
    if not front_end.is_triggered:
        return list(rows.windows()[:most])
    if most and most < len(rows.positions):
        end = rows.positions[most] - 1  # the sample that would raise `triggered` once more
    return [
        rows.samples[start : min(stop, end)] for start, stop in rows.recording.runs if start < end
    ]


def _paired(found: Codes, expected: Codes) -> Iterator[tuple[int | str, int | str]]:
    """The labels side by side. A trigger, or an answer's time, shows only where the two differ."""
    for board, model in zip_longest(found.tolist(), expected.tolist()):
        if board != model:
            yield _described(board), _described(model)
        elif model[1] != TRIGGER:
            yield board[1], model[1]


def _described(answer: list[int] | None) -> str:
    if answer is None:
        return "none"
    taken, label = answer
    return f"{'triggered' if label == TRIGGER else label} after {taken} samples"


def replay(link: Link, samples: NDArray[Any]) -> NDArray[np.int64]:
    """A board's answers to one run of samples, in the form of `playing.expected_answers`."""
    codes = np.array(link.play(samples), np.int64)
    at = np.flatnonzero(codes & 0b11)
    return np.column_stack([at + 1, np.where(codes[at] & 1, codes[at] >> 2, TRIGGER)])

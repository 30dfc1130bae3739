"""Example windows for the report, with what each feature measures marked on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, FrontEnd, NumberColumn
from hdlgen.circuit.phrases import number_text
from hdlgen.data.signal_rows import SignalRows
from hdlgen.data.signals import Events, Windows
from hdlgen.data.windowing import cut_windows
from hdlgen.logic.aig import Aig

MOST_CLASSES, MOST_FEATURES, MOST_POINTS, MOST_SAVED = 8, 64, 512, 30_000
# A generated window blends at least this many real ones, and at most that many.
FEWEST_BLENDED, MOST_BLENDED = 5, 500
TRIES = 16


class Example(NamedTuple):
    """A class's samples and features. The first `lead` samples only let the filters settle."""

    name: str
    samples: Codes
    lead: int = 0
    values: Sequence[float] | None = None


def typical_windows(circuit: Circuit, data: Windows | Events) -> dict[str, list[str]]:
    """For each class, a window that is nobody's: the mean, plus noise of the usual spectrum.

    Each channel's codes are one string, which keeps the summary short.
    """
    front_end, rng, found = circuit.require_front_end(), np.random.default_rng(0), {}
    room = MOST_SAVED // (data.window * len(data.channels.ports))
    lows, highs = np.array([port.span for port in data.channels.ports]).T
    for index, name in enumerate(data.class_output("signal").names[: min(MOST_CLASSES, room)]):
        rows = rng.permutation(np.flatnonzero(data.targets == index))[:MOST_BLENDED]
        if len(rows) < FEWEST_BLENDED or len(data.samples) < data.window * isinstance(data, Events):
            continue
        if isinstance(data, Events):
            starts = np.clip(
                data.positions[rows] - data.pretrigger, 0, len(data.samples) - data.window
            )
            window = np.median(cut_windows(data.samples, starts, data.window), axis=0)
        else:
            mean = data.samples[rows].mean(axis=0)
            spectrum = np.median(abs(np.fft.rfft(data.samples[rows] - mean, axis=1)), axis=0)
            phases = np.exp(2j * np.pi * rng.random((TRIES, *spectrum.shape)))
            tries = (
                (mean + np.fft.irfft(spectrum * phases, data.window, axis=1))
                .round()
                .clip(lows, highs)
            )
            window = tries[np.argmax(circuit.evaluate(front_end.measure(tries)) == index)]
        found[name] = [" ".join(map(str, codes)) for codes in window.T.astype(np.int64)]
    return found


def saved_examples(circuit: Circuit, saved: Mapping[str, Sequence[str]]) -> list[Example]:
    front_end, found = circuit.require_front_end(), []
    for name, channels in saved.items():
        samples = np.array([codes.split() for codes in channels], np.int64).T
        if front_end.is_triggered:
            lead = np.repeat(samples[:1], len(samples), axis=0)
            found.append(Example(name, np.concatenate([lead, samples]), len(lead)))
        else:
            found.append(
                Example(name, samples, 0, _values(circuit, front_end.measure(samples[None])[0]))
            )
    return found


def recorded_examples(circuit: Circuit, rows: SignalRows, count: int) -> list[Example]:
    """The first windows or events of a recording, each under its position and its answer."""
    front_end, found = circuit.require_front_end(), []
    codes = circuit.encoding.encode(rows.features[: min(count, MOST_CLASSES)])
    answers = circuit.output.decode(circuit.evaluate(codes))
    length = _origin(front_end) + front_end.length
    lead = 4 * length * front_end.is_triggered
    for position, own, answer in zip(rows.positions, codes, answers, strict=False):
        start = position * (rows.recording.window or 1) - front_end.pretrigger
        samples = rows.samples[np.arange(start - lead, start + length).clip(0)]
        found.append(Example(f"{answer}, at {position}", samples, lead, _values(circuit, own)))
    return found


def signal_figures(
    circuit: Circuit, aig: Aig, examples: Sequence[Example], are_real: bool
) -> dict[str, Any]:
    """What `signal.html` draws: a row for each channel and feature, a column for each class."""
    front_end = circuit.require_front_end()
    traces = [front_end.trace(example.samples)[:, example.lead :] for example in examples]
    origin, features = _origin(front_end), []
    for at, feature in enumerate(front_end.features[:MOST_FEATURES]):
        wire = feature.channel if feature.stream is None else feature.stream
        is_pooled = feature.during or not front_end.is_triggered
        during = [origin + end for end in feature.during or (0, front_end.length)]
        features.append(
            {
                "name": circuit.encoding.columns[at].name,
                "meaning": feature.meaning.replace("`", ""),
                "amounts": [e.values and number_text(e.values[at]) for e in examples],
                "during": during if is_pooled else None,
                "drawing": None if wire is None else _drawing(traces, wire, feature.levels),
            }
        )
    channels = enumerate(front_end.channels.columns)
    return {
        "classes": [example.name for example in examples],
        "channels": [{"name": c.name, "drawing": _drawing(traces, at, ())} for at, c in channels],
        "features": features,
        "undrawn": len(front_end.features) - len(features),
        "are_real": are_real,
        "aig": aig,
        "mark": front_end.pretrigger if front_end.is_triggered else None,
    }


def _origin(front_end: FrontEnd) -> int:
    """Where the timer's position 0 lies among a window's samples."""
    return front_end.pretrigger - getattr(front_end.timer, "delay", 0)


def _values(circuit: Circuit, codes: Codes) -> list[float]:
    pairs = zip(circuit.encoding.columns, codes.tolist(), strict=True)
    return [column.value(code) for column, code in pairs if isinstance(column, NumberColumn)]


def _drawing(traces: Sequence[Codes], wire: int, levels: Sequence[int]) -> dict[str, Any] | None:
    """A polyline for each class, all on one scale from 0 at the top to 100."""
    if not traces:
        return None
    every = np.concatenate([*(trace[wire] for trace in traces), levels])
    high, span = every.max(), max(1, np.ptp(every))

    def heights(codes: NDArray[Any]) -> list[int]:
        return (5 + 90 * (high - codes) / span).round().astype(int).tolist()

    lines = []
    for codes in (trace[wire] for trace in traces):
        places = np.arange(len(codes))
        if len(codes) > MOST_POINTS:  # the extremes of each stretch keep the outline
            places = places[:: 2 * len(codes) // MOST_POINTS]
            ends = np.minimum.reduceat(codes, places), np.maximum.reduceat(codes, places)
            places, codes = places.repeat(2), np.column_stack(ends).ravel()
        lines.append(" ".join(map("{},{}".format, places, heights(codes))))
    return {"lines": lines, "levels": heights(np.array(levels)), "width": traces[0].shape[1] - 1}

"""How well a signal circuit does on windows, or on the events of a free-running recording."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, ClassOutput, Codes
from hdlgen.data.signals import Events, Windows, run_of
from hdlgen.logic.aig import Aig
from hdlgen.report.intervals import Sample
from hdlgen.report.performance import performance
from hdlgen.synth.playing import Detections, Playback, SignalRunner

MISSED = -1


class SignalScores:
    """Simulates the clocked AIG once. `answers` has a class for each row of the data, or MISSED."""

    def __init__(self, circuit: Circuit, aig: Aig, data: Windows | Events) -> None:
        self._data, runner = data, SignalRunner(circuit, aig)
        # The stretches of a recording with no groups are no units of sampling.
        is_named = isinstance(data, Windows) or data.layout.group is not None
        self._is_grouped = is_named and data.groups is not None and len(np.unique(data.groups)) > 1
        if isinstance(data, Windows):
            self.answers = runner.on_windows(data.samples)
            return
        found = runner.detections(Playback(data.samples, data.runs))
        matches = match_events(data, found)
        self.answers = np.append(found.labels, MISSED)[matches][np.isin(data.marks, data.positions)]
        hits, events, triggers = int((matches >= 0).sum()), len(matches), len(found.labels)
        of_marks, of_triggers = (
            data.run_groups[run_of(data.runs, data.marks)],
            data.run_groups[found.runs],
        )
        is_true = np.isin(np.arange(triggers), matches)
        self._detection = {
            **self._rate("sensitivity", matches >= 0, of_marks),
            **self._rate("precision", is_true, of_triggers),
            "detection": {
                "events": events,
                "triggers": triggers,
                "found": hits,
                "tolerance": data.layout.tolerance,
            },
        }

    def _rate(self, key: str, hits: NDArray[np.bool_], groups: Codes) -> dict[str, Any]:
        sample = Sample(len(hits), groups if self._is_grouped else None)
        return sample.rate(key, hits, np.ones(len(hits), bool))

    def overall(self) -> dict[str, Any]:
        scores = self.of_rows(np.arange(len(self._data)))
        return scores | self._detection if isinstance(self._data, Events) else scores

    def of_rows(self, rows: NDArray[Any]) -> dict[str, Any]:
        """The classes' scores. A missed event is wrong, but in no column of `confusion`."""
        targets, answers = self._data.targets[rows], self.answers[rows]
        output, groups = self._data.class_output("signal"), self._data.groups
        groups = groups[rows] if self._is_grouped and groups is not None else None
        if isinstance(self._data, Windows):
            return performance(targets, answers, output, groups)
        names, count = output.names, len(output.classes)
        with_missed = ClassOutput((*names, "missed" + "?" * max(map(len, names))))
        scores = performance(
            targets, np.where(answers == MISSED, count, answers), with_missed, groups
        )
        rows_of_classes = scores["confusion"][:count]
        per_class = {
            name: scores["per_class"][name] | {"missed": row[count]}
            for name, row in zip(names, rows_of_classes, strict=True)
        }
        confusion = [row[:count] for row in rows_of_classes]
        return scores | {"classes": names, "confusion": confusion, "per_class": per_class}


def match_events(data: Events, found: Detections) -> Codes:
    """For each mark in turn, the nearest trigger of its run that is still free and near, or -1."""
    marks, reach = data.marks, data.layout.tolerance
    starts, stops = data.runs[run_of(data.runs, marks)].T
    firsts = np.searchsorted(found.positions, np.maximum(marks - reach, starts))
    lasts = np.searchsorted(found.positions, np.minimum(marks + reach + 1, stops))
    positions, matches, used = found.positions.tolist(), [], set[int]()
    for mark, first, last in zip(marks.tolist(), firsts.tolist(), lasts.tolist(), strict=True):
        near = ((abs(positions[at] - mark), at) for at in range(first, last) if at not in used)
        matches.append(min(near, default=(0, -1))[1])
        used.add(matches[-1])
    return np.array(matches, np.int64)

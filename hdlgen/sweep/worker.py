"""What a sweep's worker does. It takes and returns plain data, so it needs no shared disk."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from logging.handlers import BufferingHandler
from typing import Any

import joblib
import msgspec
import numpy as np
import pandas as pd
import psutil

from hdlgen.artifacts.targets import DEFAULT_TARGETS
from hdlgen.circuit.network import Network
from hdlgen.data.dataset import Dataset
from hdlgen.data.options import TableOptions
from hdlgen.data.signals import Events, Signal, Windows
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.pipeline import Built, build
from hdlgen.learn.paper.training import train_network
from hdlgen.progress import log
from hdlgen.report.detection import SignalScores
from hdlgen.report.performance import performance
from hdlgen.sweep.grid import Point, Training
from hdlgen.synth.netlist import forget_netlists
from hdlgen.synth.ports import AigRunner


@dataclass(frozen=True)
class Study:
    """The rows that every point shares: to learn from, to choose by, and only to score on."""

    training: Dataset
    validation: Dataset
    test: Dataset
    reading: TableOptions | None

    @cached_property
    def digest(self) -> str:
        """A hash of the cells themselves, since equal tables can pickle differently."""
        contents = [
            (
                list(part.features),
                pd.util.hash_pandas_object(part.features).to_numpy(),
                part.targets,
                part.groups,
                repr((part.output, part.image)),
                *([part.samples, repr(part.channels)] if isinstance(part, Signal) else []),
            )
            for part in (self.training, self.validation, self.test)
        ]
        return str(joblib.hash([contents, repr(self.reading)]))


def train(study: Study, training: Training) -> bytes:
    """A trained network, as JSON."""
    with _kept_warnings():
        network = train_network(study.training, *training)
    return msgspec.json.encode(network, enc_hook=np.ndarray.tolist)


def build_point(study: Study, point: Point, network: bytes | None, key: str) -> dict[str, bytes]:
    """The files of the point's build folder. Its summary also has the validation scores."""
    started = _cpu_seconds()
    try:
        with _kept_warnings() as warnings:
            built = _build(study, point, network)
        extra = {
            "key": key,
            "validation": _scores(built, study.validation),
            "warnings": list(dict.fromkeys(record.getMessage() for record in warnings)),
            "cpu_seconds": round(_cpu_seconds() - started, 1),
        }
        return replace(built, summary=built.summary | {"sweep": extra}).contents()
    finally:
        forget_netlists()  # no other point will ask for these, and they can be large


def _scores(built: Built, rows: Dataset) -> dict[str, Any]:
    circuit, aig = built.circuit, built.netlist.aig
    if isinstance(rows, Windows | Events):
        return SignalScores(circuit, aig, rows).overall()
    answers = circuit.output.as_targets(AigRunner(circuit, aig).on_rows(rows.features))
    return performance(rows.targets, answers, rows.output)


def _build(study: Study, point: Point, network: bytes | None) -> Built:
    inputs = Inputs(study.training, study.test, study.reading)
    if network is not None:
        trained = msgspec.json.decode(network, type=Network, dec_hook=lambda _, x: np.array(x))
        # The network has seen every training row, so a recall is set on the validation rows.
        validation = study.validation if point.options.min_recall else None
        inputs = replace(inputs, network=trained, validation=validation)
    return build(inputs, replace(point.options, targets=DEFAULT_TARGETS))


def _cpu_seconds() -> float:
    times = psutil.Process().cpu_times()
    return float(time.process_time() + times.children_user + times.children_system)


@contextmanager
def _kept_warnings() -> Iterator[list[logging.LogRecord]]:
    """Keep a point's warnings for its own row, since points run side by side."""
    keeper, before = BufferingHandler(capacity=10**6), (log.handlers, log.propagate)
    keeper.setLevel(logging.WARNING)
    log.handlers, log.propagate = [keeper], False
    try:
        yield keeper.buffer
    finally:
        log.handlers, log.propagate = before

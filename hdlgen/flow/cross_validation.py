"""Repeat a whole build by folds, to see how much its scores and its choices owe to chance."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.circuit.blocks import Members, Thresholds
from hdlgen.circuit.phrases import wire_phrase
from hdlgen.circuit.points import is_score, score_lines
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import folds
from hdlgen.errors import InputError, option
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.progress import log

if TYPE_CHECKING:
    from hdlgen.flow.pipeline import Built

SCORES = ("accuracy", "balanced_accuracy", "auc", "brier", "mean_absolute_error")

Splits = list[tuple[Dataset, Dataset]]


def split_into_folds(inputs: Inputs, count: int, seed: int) -> Splits:
    """Each fold's training rows and its own. The build's holdout takes no part."""
    data, name = inputs.training, option("cross_validate", count)
    if inputs.model or not isinstance(data, Dataset):
        given = "a trained model" if inputs.model else "a recording"
        raise InputError(f"{name} repeats the learning from a table, so it can't take {given}")
    if len(found := folds(data, count, seed)) < count:
        unit = "rows" if data.groups is None else "groups"
        raise InputError(f"{name} leaves a fold empty, as there are too few {unit}; lower it")
    return [(data.take(kept), data.take(held)) for kept, held in found]


def cross_validate(
    splits: Splits,
    inputs: Inputs,
    options: BuildOptions,
    build: Callable[[Inputs, BuildOptions], "Built"],
) -> dict[str, Any]:
    """Each fold's figures, their spread, and how many folds chose each column and threshold.

    A fold has fewer rows, so it may be refused where the build was not. That is a result too.
    """
    results: list[dict[str, Any]] = []
    refused: list[dict[str, Any]] = []
    columns, tests = Counter[str](), Counter[tuple[str, str]]()
    for number, (training, held) in enumerate(splits, 1):
        log.info("cross-validating: fold %d of %d", number, len(splits))
        try:
            built = build(Inputs(training, held, inputs.reading), replace(options, targets=()))
        except InputError as error:
            refused.append({"fold": number, "reason": str(error)})
            continue
        summary = built.summary
        read = [name for name in training.features if name not in summary["unread_columns"]]
        columns.update(read)
        tests.update(test for test in _tests(built.circuit) if test[0] in read)
        results.append(_figures(summary) | {"columns": read})
    if not results:
        raise InputError(
            f"every fold of {option('cross_validate', len(splits))} was refused. Raise it, so that "
            f"each has more rows, or leave it out. In the first, {refused[0]['reason']}"
        )
    keys = [key for key in results[0] if key not in ("rows", "columns")]
    thresholds: dict[str, dict[str, int]] = {name: {} for name, _ in columns.most_common()}
    for (name, test), count in tests.most_common():
        thresholds[name][test] = count
    return {
        "folds": results,
        "refused": refused,
        "spread": {key: own for key in keys if (own := _spread([r[key] for r in results]))},
        "columns": dict(columns.most_common()),
        "thresholds": thresholds,
    }


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    scores = summary["circuit"]
    return {
        **{key: scores[key] for key in ("rows", *SCORES) if key in scores},
        **{
            f"recall of {name}": own["recall"]
            for name, own in summary.get("min_recall", {}).items()
        },
        **{key: summary[key] for key in ("ands", "luts", "cost") if key in summary},
    }


def _spread(values: list[float | None]) -> dict[str, float]:
    known = np.array([value for value in values if value is not None], np.float64)
    if len(known) < 2:
        return {}
    found = {"mean": known.mean(), "sd": known.std(ddof=1), "low": known.min(), "high": known.max()}
    return {key: float(value) for key, value in found.items()}


def _tests(circuit: Circuit) -> list[tuple[str, str]]:
    """Each column that is compared with a constant, with that test in words."""
    if is_score(circuit):
        return [(line.column, line.condition) for line in score_lines(circuit)]
    owners, found = circuit.encoding.owners, dict[tuple[str, str], None]()
    for block, wires in zip(circuit.blocks, circuit.block_wires, strict=True):
        if isinstance(block, Thresholds | Members):
            for port, wire in zip(block.inputs, wires, strict=True):
                if port < len(owners):
                    found[owners[port].name, wire_phrase(circuit, wire)] = None
    return list(found)

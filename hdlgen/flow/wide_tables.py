"""Learn from a few columns of a table that has more columns than rows.

Among thousands of columns many fit the labels by chance, and a learner would spend its time and
its gates on those.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from msgspec import structs
from numpy.typing import NDArray
from scipy import stats

from hdlgen.circuit import Circuit, ClassOutput, Column, NumberColumn, Range, TextColumn
from hdlgen.circuit.names import PortNamer
from hdlgen.circuit.points import is_score
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding, number_column_over
from hdlgen.data.scales import Numbers, is_small_whole, round_step
from hdlgen.data.signals import Signal
from hdlgen.data.splits import folds
from hdlgen.errors import option
from hdlgen.learn.api import Learned, Task, Trial
from hdlgen.learn.score.settings import FOLDS

MANY_COLUMNS = 100
FEWEST_KEPT, ROWS_FOR_EACH_KEPT = 6, 4
FALSE_DISCOVERY_RATE = 0.1
# With so few rows, a larger circuit could only copy what chance put in the chosen columns.
FEW_ROWS, GATES_FOR_EACH_ROW = 128, 2
NOTE = (
    "The table has more columns ({:,}) than training rows ({:,}), so the circuit was learned from "
    "the {} that say most about the label on their own; {} chooses others. They were chosen on "
    "the validation rows too, so only a holdout scores it fairly."
)


def is_wide(task: Task) -> bool:
    """A teacher needs every column, and words and pixels say little on their own."""
    data = task.data
    if isinstance(data, Signal) or task.teacher or task.text or data.image:
        return False
    has_classes = isinstance(data.output, ClassOutput)
    return has_classes and data.features.shape[1] > max(MANY_COLUMNS, len(data))


def learn_from_few(task: Task, learner: Callable[[Task], Learned]) -> Learned:
    """The other columns keep their ports, which the circuit doesn't read."""
    table, given = task.data.features, task
    affordable = replace(task.data, features=table.drop(columns=list(task.unaffordable)))
    kept = {*_telling_columns(affordable), *task.edges, *(each.column for each in task.monotone)}
    is_kept = table.columns.isin(kept)

    def ranges_of(part: pd.DataFrame) -> dict[str, tuple[float, ...]]:
        return {name: ends for name, ends in task.ranges.items() if name in part}

    few, rest = table.loc[:, is_kept], table.loc[:, ~is_kept]
    if task.max_gates is None and len(table) <= FEW_ROWS:
        task = replace(task, max_gates=GATES_FOR_EACH_ROW * len(table))
    learned = learner(replace(task, data=replace(task.data, features=few), ranges=ranges_of(few)))
    unread = fit_encoding(rest, ranges=ranges_of(rest), number_column=_unread_column).columns
    namer = PortNamer(rest.columns, {*learned.circuit.encoding.wires, *learned.circuit.outputs})
    others = {column.name: _renamed(column, namer) for column in unread}

    def widened(circuit: Circuit) -> Circuit:
        by_name = others | {column.name: column for column in circuit.encoding.columns}
        columns = tuple(by_name[name] for name in table.columns)
        return circuit.with_encoding(structs.replace(circuit.encoding, columns=columns))

    def whole_rows(data: Dataset) -> Dataset:
        return replace(data, features=table.loc[data.features.index])

    @cache
    def relearned() -> list[Trial]:
        """A score's floor rests on its folds, so each must choose its own columns."""
        found = []
        for rows in folds(given.data, FOLDS, given.seed):
            training, held = map(given.data.take, rows)
            fold = learn_from_few(replace(given, data=training), learner)
            assert fold.within
            circuit = fold.circuit if given.max_gates is None else fold.within(given.max_gates)
            found.append(Trial(held, circuit, training))
        return found

    def trials(circuit: Circuit) -> list[Trial]:
        if is_score(circuit):
            return relearned()
        return [
            one._replace(
                held=whole_rows(one.held), training=one.training and whole_rows(one.training)
            )
            for one in learned.trials(circuit)
        ]

    within = learned.within
    return replace(
        learned,
        circuit=widened(learned.circuit),
        within=(lambda size: widened(within(size))) if within else None,
        trials=trials,
        notes=(NOTE.format(*table.shape[::-1], len(kept), option("features")), *learned.notes),
    )


def _unread_column(name: str, port: str, values: Numbers) -> NumberColumn:
    """Two bits, unless the values go unchanged: synthesis takes time for every input bit."""
    if is_small_whole(values):
        return number_column_over(name, port, values, Range(0, int(values.max())).full)
    step = round_step(np.ptp(values) / 3 or 1.0)
    return number_column_over(name, port, values, Range(0, 3), step, float(values.min()))


def _renamed(column: Column, namer: PortNamer) -> Column:
    assert not isinstance(column, TextColumn)
    port = namer.column(column.name)
    return structs.replace(column, port=port, flag=column.flag and namer.extra(f"{port}_missing"))


def _telling_columns(data: Dataset) -> list[str]:
    """Those that differ between the classes, with Benjamini and Hochberg's allowance for chance."""
    table = data.features
    numbers = table.select_dtypes(["number", "bool"])
    ranks = numbers.astype(float).rank(pct=True).fillna(0.5)
    # A class may lie at one end of a column or at both, or show in its blanks or its categories.
    views = [ranks, (ranks - ranks.mean()).abs(), table.isna()]
    for name in table.columns.difference(numbers.columns):
        levels = pd.get_dummies(table[name])
        views.append(levels.set_axis([name] * levels.shape[1], axis=1))
    joined = pd.concat(views, axis=1).astype(float)
    tests = pd.Series(_p_values(joined.to_numpy(), data.targets), joined.columns).groupby(level=0)
    chances = (tests.min() * tests.count()).reindex(table.columns).fillna(np.inf)
    chances = chances.sort_values(kind="stable")
    found = np.sum(stats.false_discovery_control(chances.clip(upper=1)) <= FALSE_DISCOVERY_RATE)
    return list(chances.index[: max(FEWEST_KEPT, min(found, len(data) // ROWS_FOR_EACH_KEPT))])


def _p_values(points: NDArray[np.float64], targets: NDArray[np.int64]) -> NDArray[np.float64]:
    """The Kruskal-Wallis statistic's chi-squared test, for each column; NaN for a constant one."""
    members = pd.get_dummies(targets).to_numpy(np.float64)
    sums = members.T @ (points - points.mean(axis=0))
    variances = np.where(np.ptp(points, axis=0) > 0, points.var(axis=0, ddof=1), np.nan)
    return stats.chi2.sf((1 / members.sum(axis=0)) @ sums**2 / variances, len(sums) - 1)

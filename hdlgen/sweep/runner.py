"""Build every point of a grid. Each is saved as it finishes, so that a sweep can be resumed."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import AIGER, add_files, check_folder, replace_files
from hdlgen.errors import InputError
from hdlgen.flow.inputs import Inputs, split_off
from hdlgen.progress import log
from hdlgen.sweep.grid import Point
from hdlgen.sweep.pools import Failure, Pool, dask_pool, local_pool
from hdlgen.sweep.results import PLOT, POINTS, TABLE, UNITS, Results, size_column
from hdlgen.sweep.worker import Study, build_point, train

VALIDATION_SHARE = 0.2
# Every point gets the same rows, whatever its own seed, so that their scores can be compared.
SPLIT_SEED = 0


def make_study(inputs: Inputs) -> Study:
    training, validation = split_off(inputs.training, VALIDATION_SHARE, SPLIT_SEED)
    if validation is None or inputs.holdout is None:
        raise InputError(
            "a sweep needs training, validation and test rows; give more rows, or --test, "
            "or a --holdout above 0"
        )
    return Study(training, validation, inputs.holdout, inputs.reading)


def sweep(
    study: Study,
    points: Sequence[Point],
    folder: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Build the points that the folder lacks, then write the table and the plot of them all."""
    check_folder(folder, [TABLE, PLOT])
    outcomes: dict[str, Any] = {point.name: _saved(study, point, folder) for point in points}
    left = [point for point in points if outcomes[point.name] is None]
    log.info("%d points, of which %d are built already", len(points), len(points) - len(left))
    if left:
        with dask_pool(study, scheduler) if scheduler else local_pool(study, jobs) as pool:
            for done, (name, outcome) in enumerate(_built(study, left, folder, pool), 1):
                outcomes[name] = outcome
                if isinstance(outcome, Failure):
                    log.warning("%d of %d: %s failed: %s", done, len(left), name, outcome.message)
                else:
                    size = f"{outcome[key := size_column([outcome])]:,} {UNITS[key]}"
                    log.info("%d of %d: %s has %s", done, len(left), name, size)
    results = Results(study, points, outcomes, reused=len(points) - len(left))
    add_files(folder, {TABLE: results.csv(), PLOT: results.png()})
    return results


def _key(study: Study, settings: object) -> str:
    """Equal only where the rows, the settings and hdlgen's version all are."""
    text = json.dumps([version("hdlgen"), study.digest, settings], sort_keys=True, default=vars)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _saved(study: Study, point: Point, folder: Path) -> dict[str, Any] | None:
    """The summary of the point's build, if the folder has that whole."""
    with suppress(InputError):
        built = BuildFolder(folder / POINTS / point.name)
        same = built.summary.get("sweep", {}).get("key") == _key(study, point.options)
        if same and not point.refusal and (built.path / AIGER).exists():
            return built.summary
    return None


def _built(
    study: Study, points: Sequence[Point], folder: Path, pool: Pool
) -> Iterator[tuple[str, Any]]:
    networks, tasks = _networks(study, points, folder, pool), {}
    for point in points:
        network = networks.get(_network_file(study, point))
        if point.refusal:
            yield point.name, Failure(point.refusal, InputError.exit_code)
        elif isinstance(network, Failure):
            yield point.name, network
        else:
            tasks[point.name] = (point, network, _key(study, point.options))
    for name, files in pool(build_point, tasks):
        if isinstance(files, Failure):
            yield name, files
        else:
            replace_files(folder / POINTS / name, files)
            yield name, BuildFolder(folder / POINTS / name).summary


def _network_file(study: Study, point: Point) -> str:
    return f"networks/{_key(study, point.training)}.json"


def _networks(study: Study, points: Sequence[Point], folder: Path, pool: Pool) -> dict[str, Any]:
    """Each network that the points start from, by its file's name. None is trained twice."""
    wanted = {_network_file(study, point): (point.training,) for point in points if point.training}
    networks: dict[str, Any] = {}
    for file in wanted:
        with suppress(OSError, ValueError):
            json.loads(text := (folder / file).read_bytes())
            networks[file] = text
    untrained = {file: task for file, task in wanted.items() if file not in networks}
    if untrained:
        log.info("networks to train: %d", len(untrained))
    for file, network in pool(train, untrained):
        networks[file] = network
        if not isinstance(network, Failure):
            add_files(folder, {file: network})
        log.info("networks ready: %d of %d", len(networks), len(wanted))
    return networks

"""The method `tsetlin`: from a table, text or images to a machine's circuit."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from hdlgen.circuit import Circuit, ValueOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import hold_out
from hdlgen.errors import CheckError, InputError, option
from hdlgen.learn.api import Learned, Reference, Task, Trial
from hdlgen.learn.tsetlin.inputs import fit_inputs
from hdlgen.learn.tsetlin.listing import clause_files
from hdlgen.learn.tsetlin.pruning import Pruner
from hdlgen.learn.tsetlin.settings import TsetlinSettings, thread_count
from hdlgen.learn.tsetlin.simd import Words
from hdlgen.learn.tsetlin.training import Trained, train_machine
from hdlgen.progress import log

# A sliding clause is built once for each place, so a convolution can afford few.
CLAUSES = {"table": 40, "text": 200, "images": 200, "patches": 40}
CHECKED_ROWS = 2000
TRIAL_EXAMPLES = 100_000
TRIAL_SHARE = 0.2


def learn_tsetlin(task: Task, settings: TsetlinSettings) -> Learned:
    data, seed, balanced = task.data, task.seed, task.metric == "balanced_accuracy"
    if settings.coalesced and not settings.weighted:
        raise InputError(
            f"{option('coalesced')} learns a weight for each clause and class, so it can't be "
            "unweighted; leave one of the two out"
        )
    threads = thread_count(-1 if settings.threads is None else settings.threads, "threads")
    inputs = fit_inputs(
        data.features,
        image=data.image,
        patch=settings.patch,
        levels=settings.levels,
        text=task.text,
        vocabulary=settings.vocabulary,
        ranges=task.ranges,
        edges=task.edges,
        output_port=data.output.port,
        round_cuts=task.max_gates is not None,
    )
    is_regression = isinstance(data.output, ValueOutput)
    suited = settings.machine(CLAUSES[inputs.kind]).suited(inputs.kind, is_regression)
    table = inputs.pack(data.features)
    machine, output = train_machine(
        *(suited, inputs.geometry, table, data.targets, data.output),
        seed=seed,
        epochs=settings.epochs,
        threads=threads,
        balanced=balanced,
    )
    trained = Trained(machine, inputs, output)
    _require_agreement(trained, data, table)
    pruner = cache(lambda: Pruner(trained.sums, inputs, data, balanced, seed, task.costs))

    def within(budget: int) -> Circuit:
        fits = trained.circuit.cost(task.costs) <= budget
        return trained.circuit if fits else pruner().within(budget)

    def predict(rows: Any) -> Any:
        codes = machine.predict(inputs.pack(rows), threads)
        return codes if machine.classes else output.decode(codes)

    details = _details(trained)
    note = (
        "Tsetlin machine: {clauses:,} clauses of {mean_literals:.1f} literals on average and "
        "{most_literals} at most, of which {distinct_clauses:,} are distinct and can vote"
    )
    return Learned(
        trained.circuit,
        Reference("Tsetlin machine", predict),
        within,
        notes=(note.format(**details),),
        details={"tsetlin": details},
        files=partial(clause_files, inputs),
        trials=partial(_trials, task, settings, trained),
    )


def _trials(task: Task, settings: TsetlinSettings, full: Trained, final: Circuit) -> list[Trial]:
    """A second machine, trained on most of the rows, and pruned as far as the first."""
    kept, held = map(task.data.take, hold_out(task.data, TRIAL_SHARE, task.seed))
    if not len(held):
        return []
    log.info("training a second machine without %s rows, to calibrate", f"{len(held):,}")
    # A machine that is trained for less does worse, which would pass for the first one's optimism.
    most = full.machine.epochs
    epochs = min(most, max(2, most // 5, TRIAL_EXAMPLES // len(kept)))
    second = learn_tsetlin(replace(task, data=kept), replace(settings, epochs=epochs))
    if task.max_gates is None:  # nothing was pruned, and pricing a large machine is slow
        return [Trial(held, second.circuit, kept)]
    assert second.within
    size = final.cost(task.costs)
    is_pruned = size < full.circuit.cost(task.costs)
    return [Trial(held, second.within(int(size)) if is_pruned else second.circuit, kept)]


def _require_agreement(trained: Trained, data: Dataset, table: Words) -> None:
    codes = trained.inputs.encoding.encode(data.features[:CHECKED_ROWS])
    expected = trained.machine.predict(table[:CHECKED_ROWS])
    if wrong := np.count_nonzero(trained.circuit.evaluate(codes) != expected):
        raise CheckError(
            f"the circuit differs from its machine on {wrong} rows; this is a fault in hdlgen"
        )


def _details(trained: Trained) -> dict[str, Any]:
    machine, settings = trained.machine, trained.machine.settings
    return {
        "clauses": machine.lengths.size,
        "distinct_clauses": len(trained.sums.clauses),
        "mean_literals": round(float(machine.lengths.mean()), 2),
        "most_literals": int(machine.lengths.max()),
        "literal_budget": settings.literal_budget,
        "threshold": machine.threshold,
        "specificity": settings.specificity,
        "weighted": settings.weighted,
        "coalesced": settings.coalesced,
        "epochs": machine.epochs,
    }

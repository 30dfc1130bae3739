"""The method `tsetlin`: from a table, text or images to a machine's circuit."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from hdlgen.circuit import Circuit, ValueOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges
from hdlgen.errors import CheckError
from hdlgen.learn.api import Learned, Reference
from hdlgen.learn.tsetlin.inputs import VOCABULARY, fit_inputs
from hdlgen.learn.tsetlin.listing import clause_files
from hdlgen.learn.tsetlin.pruning import Pruner
from hdlgen.learn.tsetlin.settings import Settings, thread_count
from hdlgen.learn.tsetlin.simd import Words
from hdlgen.learn.tsetlin.training import Trained, train_machine

# A sliding clause is built once for each place, so a convolution can afford few.
CLAUSES = {"table": 40, "text": 200, "images": 200, "patches": 40}
CHECKED_ROWS = 2000


def learn_tsetlin(
    data: Dataset,
    *,
    seed: int,
    clauses: int | None = None,
    literal_budget: int | None = 8,
    threshold: int | None = None,
    specificity: float | None = None,
    weighted: bool = True,
    boost: bool = True,
    epochs: int | None = None,
    levels: int | None = None,
    patch: Sequence[int] | None = None,
    text: Sequence[str] | str = (),
    vocabulary: int = VOCABULARY,
    threads: int = -1,
    ranges: Ranges | None = None,
    metric: str = "balanced_accuracy",
    max_gates: int | None = None,
) -> Learned:
    """Train a Tsetlin machine with `clauses` for each class. A `literal_budget` of None is none."""
    threads, balanced = thread_count(threads), metric == "balanced_accuracy"
    inputs = fit_inputs(
        data.features,
        image=data.image,
        patch=patch,
        levels=levels,
        text=text,
        vocabulary=vocabulary,
        ranges=ranges,
        output_port=data.output.port,
        frugal=max_gates is not None,
    )
    clauses = CLAUSES[inputs.kind] if clauses is None else clauses
    settings = Settings(clauses, threshold, specificity, literal_budget, weighted, boost)
    settings = settings.suited(inputs.kind, isinstance(data.output, ValueOutput))
    table = inputs.pack(data.features)
    machine, output = train_machine(
        *(settings, inputs.geometry, table, data.targets, data.output),
        seed=seed,
        epochs=epochs,
        threads=threads,
        balanced=balanced,
    )
    trained = Trained(machine, inputs, output)
    _require_agreement(trained, data, table)
    pruner = cache(lambda: Pruner(trained.ballot, inputs, data, balanced, seed))

    def within(ands: int) -> Circuit:
        fits = trained.circuit.estimate_ands() <= ands
        return trained.circuit if fits else pruner().within(ands)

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
    )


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
        "distinct_clauses": len(trained.ballot.clauses),
        "mean_literals": round(float(machine.lengths.mean()), 2),
        "most_literals": int(machine.lengths.max()),
        "literal_budget": settings.literal_budget,
        "threshold": machine.threshold,
        "specificity": settings.specificity,
        "weighted": settings.weighted,
        "epochs": machine.epochs,
    }

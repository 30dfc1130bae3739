"""The method `compact`: prune a network to a size."""

from collections.abc import Sequence
from math import log2

from hdlgen.circuit import Circuit
from hdlgen.circuit.cost import CostModel
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.api import Learned, Task, Within
from hdlgen.learn.compact.path import PruningPath
from hdlgen.learn.compact.settings import CompactSettings
from hdlgen.learn.distillation.distiller import KNEE_GAIN, Distiller
from hdlgen.learn.distillation.soft_dataset import SoftDataset
from hdlgen.parallel import worker_threads

SIZES_WITHOUT_BUDGET = [4096 >> halvings for halvings in range(7)]


def compact_family(
    dataset: SoftDataset,
    costs: CostModel,
    *,
    seed: int,
    max_gates: int | None = None,
    hidden: Sequence[int] | None = None,
) -> Within:
    """From an estimated size to the best network within it."""
    focus = SIZES_WITHOUT_BUDGET[0] if max_gates is None else max(max_gates, 250)
    if hidden is None:
        hidden = [min(max(32, focus // 250, 2 * len(dataset.output.classes)), 128)]
    return PruningPath(dataset, hidden, focus, seed, costs).within


def learn_compact(task: Task, settings: CompactSettings) -> Learned:
    """The largest useful network within the budget, or without one the knee of the curve."""
    data, max_gates = task.data, task.max_gates
    data.class_output("compact")
    encoding = fit_encoding(data.features, ranges=task.ranges, edges=task.edges, image=data.image)
    with worker_threads():
        distiller = Distiller(data, encoding, task.metric, task.seed, {})
        dataset = distiller.trial if distiller.is_trial_final else distiller.final
        reference, trials = distiller.reference, distiller.trials(None)
    within = compact_family(
        dataset, task.costs, seed=task.seed, max_gates=max_gates, hidden=settings.hidden
    )

    def merit(circuit: Circuit) -> float:
        score = dataset.expected_score(circuit.evaluate(dataset.codes))
        return score - KNEE_GAIN * log2(16 + circuit.cost(task.costs))

    sizes = SIZES_WITHOUT_BUDGET if max_gates is None else [max_gates]
    return Learned(max(map(within, sizes), key=merit), reference, within, trials=lambda _: trials)

"""Cluster the rows of a table, text or images, and say what marks each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.errors import option
from hdlgen.learn.tsetlin.inputs import Inputs, fit_inputs
from hdlgen.learn.tsetlin.label_critic import Cluster, LabelCritic, bit_means
from hdlgen.learn.tsetlin.listing import LiteralFormatter
from hdlgen.learn.tsetlin.pictures import sheet
from hdlgen.learn.tsetlin.settings import ClusterSettings, Settings
from hdlgen.learn.tsetlin.simd import Words
from hdlgen.progress import log


@dataclass(frozen=True)
class Clustering:
    inputs: Inputs
    clusters: list[Cluster]

    @property
    def assignments(self) -> NDArray[np.int64]:
        """Each row's cluster."""
        numbers = np.empty(sum(len(cluster.rows) for cluster in self.clusters), np.int64)
        for number, cluster in enumerate(self.clusters):
            numbers[cluster.rows] = number
        return numbers

    def describe(self) -> list[dict[str, Any]]:
        """Each cluster's size, and its patterns in words."""
        formatter = LiteralFormatter(self.inputs)
        return [
            {
                "cluster": number,
                "rows": len(cluster.rows),
                "supporting": formatter.phrases(cluster.supporting),
                "discriminating": formatter.phrases(cluster.discriminating),
            }
            for number, cluster in enumerate(self.clusters)
        ]

    def pictures(self) -> bytes:
        """A PNG of each cluster's patterns over images."""
        draw, lines = LiteralFormatter(self.inputs).picture, []
        for number, (_, supporting, discriminating) in enumerate(self.clusters):
            tiles = [("supporting", draw(supporting)), ("discriminating", draw(discriminating))]
            lines.append((f"cluster {number}", tiles))
        return sheet(lines)


def cluster_rows(
    features: pd.DataFrame,
    settings: ClusterSettings,
    image: tuple[int, int, int] | None = None,
    text: Sequence[str] = (),
) -> Clustering:
    """Label-Critic clustering."""
    machine = Settings(
        settings.clauses, settings.threshold, settings.specificity, settings.literal_budget
    )
    clusters, levels, vocabulary = settings.clusters, settings.levels, settings.vocabulary
    inputs = fit_inputs(features, image=image, levels=levels, text=text, vocabulary=vocabulary)
    table = inputs.pack(features)
    found = LabelCritic(machine, inputs.geometry, clusters, settings.seed).cluster(table)
    found = [_ranked(cluster, table) for cluster in found]
    if len(found) < (clusters or 2):
        retry = f"try another {option('seed')} or {option('literal_budget')}"
        remedy = retry if clusters else f"set {option('clusters')} for more"
        log.warning("the rows did not part into more than %d cluster(s); %s", len(found), remedy)
    return Clustering(inputs, found)


def _ranked(cluster: Cluster, table: Words) -> Cluster:
    """With each pattern's most telling literals first: those that set these rows apart most."""
    lift = bit_means(table[cluster.rows]) - bit_means(table)

    def ranked(literals: list[int], sign: int) -> list[int]:
        return sorted(literals, key=lambda n: sign * lift[n >> 1] * (1 if n & 1 else -1))

    return Cluster(cluster.rows, ranked(cluster.supporting, 1), ranked(cluster.discriminating, -1))


def purity(assignments: NDArray[Any], labels: NDArray[Any]) -> float:
    """The share of the labelled rows that have their cluster's commonest label."""
    counts = pd.crosstab(assignments, labels).to_numpy()
    return float(counts.max(axis=1).sum() / counts.sum())

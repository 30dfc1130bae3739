"""Group unlabelled rows with Tsetlin machines, and give the patterns that mark each group.

Writes clusters.csv (each row's cluster), patterns.txt and, for images, patterns.png.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.artifacts.saving import add_files, check_folder
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.setting_flags import add_setting_flags, given_settings
from hdlgen.cli.table_flags import add_reading_flags, names, table_options
from hdlgen.learn.tsetlin.settings import ClusterSettings

if TYPE_CHECKING:
    import pandas as pd


ROWS, PATTERNS, PICTURES = "clusters.csv", "patterns.txt", "patterns.png"
SIDES = ("supporting", "discriminating")
SHOWN_LITERALS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a table, PLA or .npz file")
    add("-o", "--output", metavar="DIR", type=Path, default="clusters", help="default: clusters")
    add("--label", metavar="COLUMN", help="known labels: left out, and used only to report purity")
    for flag, purpose in (
        ("--drop", "leave these columns out (separate names with commas)"),
        ("--features", "cluster by these columns only"),
        ("--categorical", "take these columns as categories, even if they hold numbers"),
        ("--text", "take these columns as free text"),
    ):
        add(flag, action="extend", type=names, metavar="COLUMNS", help=purpose)
    add_setting_flags(parser, "Label-Critic", {"": ClusterSettings})
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    import pandas as pd

    from hdlgen.data.writing import csv_bytes
    from hdlgen.learn.tsetlin.clustering import cluster_rows, purity

    check_folder(args.output, (ROWS, PATTERNS, PICTURES))
    settings = ClusterSettings(**given_settings(args))
    features, image, labels = _read(args)
    clustering = cluster_rows(features, settings, image, args.text or ())
    clusters = clustering.describe()
    lengths = [len(cluster[side]) for cluster in clusters for side in SIDES]
    result: dict[str, Any] = {
        "rows": len(features),
        "clusters": clusters,
        "mean_pattern_length": sum(lengths) / len(lengths),
        "largest_pattern_length": max(lengths),
    }
    if labels is not None and labels.notna().any():
        result["purity"] = purity(clustering.assignments, labels.to_numpy())
    rows = pd.DataFrame({"row": features.index, "cluster": clustering.assignments})
    files = {ROWS: csv_bytes(rows), PATTERNS: f"{_text(result, max(lengths))}\n".encode()}
    files |= {PICTURES: clustering.pictures()} if image else {}
    add_files(args.output, files, outdated=[PICTURES])
    paths = [args.output / name for name in files]
    text = f"{_text(result, SHOWN_LITERALS)}\n\nWrote {', '.join(map(str, paths))}"
    return Outcome(text, result | {"files": paths})


def _read(
    args: argparse.Namespace,
) -> tuple["pd.DataFrame", tuple[int, int, int] | None, "pd.Series | None"]:
    """The columns to cluster by, their shape as an image, and the labels if there are any."""
    from hdlgen.data.cells import Cells
    from hdlgen.data.features import choose_features, image_of
    from hdlgen.data.files import open_tables

    options = table_options(args)
    table = open_tables(args.data, options)[0]
    table.require(options.label)
    label = options.label or table.label
    labels = Cells(table, label, options).categories() if label else None
    features = choose_features(table, options, label)
    return features, image_of(table, features), labels


def _text(result: dict[str, Any], most_literals: int) -> str:
    purity = f", purity {result['purity']:.1%}" if "purity" in result else ""
    lines = [
        f"{result['rows']:,} rows in {len(result['clusters'])} cluster(s){purity}; a pattern has "
        f"{result['mean_pattern_length']:.1f} literals on average and "
        f"{result['largest_pattern_length']} at most"
    ]
    for cluster in result["clusters"]:
        lines += ["", f"Cluster {cluster['cluster']}: {cluster['rows']:,} rows"]
        for side in SIDES:
            rest = len(cluster[side]) - most_literals
            shown = [*cluster[side][:most_literals], *([f"and {rest} more"] if rest > 0 else [])]
            lines.append(f"  {side + ':':16}{'; '.join(shown) or 'none'}")
    return "\n".join(lines)

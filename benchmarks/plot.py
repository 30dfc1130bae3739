"""Draw accuracy against gates on seed 0 of the suite, with the peers.

    python benchmarks/plot.py WORK [-o docs/accuracy.svg]

WORK is the folder that headline.py filled. The peers come from peers.csv, beside this file.
"""

import argparse
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

ROUTES = {
    "arithmetic 16,10": "Brudermueller et al.,\narithmetic",
    "refined": "their forests, refined by hdlgen",
}


def curve(results):
    """The means over the tables, for each budget that all of them were built at."""
    budgets = results.fillna({"budget": 0}).groupby("budget")
    means = budgets[["ands", "balanced_accuracy"]].mean()
    return means[budgets.size() == results.table.nunique()].sort_values("ands")


def draw(axes, name, points, colour, weight=1.2, named_point=0):
    axes.plot(*points.T.to_numpy(), "o-", color=colour, linewidth=weight, markersize=3 + weight)
    at = tuple(points.iloc[named_point])
    axes.annotate(name, at, (7, -3), textcoords="offset points", color=colour, fontsize=8 + weight)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/accuracy.svg"))
    args = parser.parse_args()
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, rows in pd.read_csv(Path(__file__).with_name("peers.csv")).groupby("peer"):
        draw(axes, name, curve(rows), "dimgrey")
    routes = pd.read_csv(args.work / "paper_routes/refine.csv").groupby("route")
    for route, name in ROUTES.items():
        means = routes.get_group(route)[["ands", "balanced"]].mean()
        draw(axes, name, means.to_frame().T, "tab:orange")
    suite = pd.read_csv(args.work / "suite/results.csv").query("seed == 0")
    draw(axes, "hdlgen", curve(suite), "tab:blue", 2.5, named_point=-1)
    axes.set(xscale="log", xlabel="AND gates (mean of eight tables)", ylabel="Balanced accuracy, %")
    axes.set_xlim(right=8 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    with mpl.rc_context({"svg.hashsalt": "hdlgen", "svg.fonttype": "none"}):
        figure.savefig(args.output, metadata={"Date": None} if args.output.suffix == ".svg" else {})


if __name__ == "__main__":
    main()

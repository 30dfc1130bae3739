"""Compare `hdlgen build` with float models on tables outside the suite: small, wide, many-class.

python benchmarks/other_tables.py DATA [--budget 5000] [--seed 0]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from split import split
from suite import recorded, score


def tables(data, seed):
    """Each table's features and labels."""
    generated = partial(datasets.make_classification, random_state=seed, flip_y=0.01)
    untidy = data / "untidy"
    wines = pd.read_csv(untidy / "winequality-red.csv", sep=";")
    masses = pd.read_csv(untidy / "mammographic_masses.data", header=None, na_values="?")
    points, values = datasets.make_friedman1(3000, random_state=seed, noise=1)
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "red_wine_quality": (wines.iloc[:, :-1], wines.quality.clip(5, 7)),
        "mammographic": (masses.iloc[:, :-1], masses.iloc[:, -1]),
        "wide_200": generated(600, 200, n_informative=8, n_redundant=10),
        "classes_11": generated(
            1000, 10, n_informative=8, n_classes=11, n_clusters_per_class=3, class_sep=2
        ),
        "classes_26": generated(10000, 16, n_informative=12, n_classes=26, class_sep=2),
        "friedman_4": (points, np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)),
    }


def compare(args, name, features, labels):
    table = pd.DataFrame(np.asarray(features)).add_prefix("x").assign(y=np.asarray(labels))
    table.to_csv(args.work / f"{name}.csv", index=False)
    files = split(args.work / f"{name}.csv", args.work, args.seed)
    result = score(*files, args.work / name, ["--max-gates", args.budget])
    train, test = map(pd.read_csv, files)
    floats = {"forest": RandomForestClassifier(300), "boosting": HistGradientBoostingClassifier()}
    for kind, model in floats.items():
        # Boosting is far slower with weights, so they are used only where classes are uneven.
        counts = train.label.value_counts()
        weighting = "balanced" if counts.max() > 1.5 * counts.min() else None
        model.set_params(random_state=0, class_weight=weighting).fit(
            train.iloc[:, :-1], train.label
        )
        result[kind] = round(
            100 * balanced_accuracy_score(test.label, model.predict(test.iloc[:, :-1])), 2
        )
    return result | {"better_float": max(result[kind] for kind in floats)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--budget", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", default="", help="default: all")
    parser.add_argument("--work", type=Path, default=Path("build/other"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    jobs = [
        ({"table": name}, partial(compare, args, name, *table))
        for name, table in tables(args.data, args.seed).items()
        if name in args.tables.split(",") or not args.tables
    ]
    results = recorded(args.work / "results.csv", jobs).set_index("table")
    columns = ["ands", "balanced_accuracy", "forest", "boosting", "better_float"]
    print(results[[*columns, "kind"]], results[columns].mean().round(2), sep="\n")


if __name__ == "__main__":
    main()

"""Split tables into the integer-coded training and test files that every tool is scored on.

    python benchmarks/split.py OUT TABLE.csv ... [--seed N]

Every tool gets the same codes, so none can hide work in its input encoder. The last column is
the label. All ranges and fill values come from the training rows alone.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

TOP_CODE = 255  # an 8-bit converter


def code_number(column: pd.Series, train: np.ndarray) -> pd.Series:
    """Keep small whole numbers; spread anything else over 0..255, clipping the outer 0.5 %."""
    column = column.fillna(column[train].quantile(0.5, interpolation="lower"))
    seen = column[train]
    if (seen % 1 == 0).all() and seen.min() >= 0 and seen.max() <= TOP_CODE:
        return column.round().clip(0, seen.max()).astype(int)
    low, high = seen.quantile([0.005, 0.995])
    if low == high:
        low, high = seen.min(), seen.max()
    return ((column - low) / ((high - low) or 1) * TOP_CODE).round().clip(0, TOP_CODE).astype(int)


def code_table(table: pd.DataFrame, train: np.ndarray) -> pd.DataFrame:
    """Code numbers with `code_number`, text as one 0/1 column per value, labels as 0..k-1."""
    coded = {}
    for name, column in table.iloc[:, :-1].items():
        if pd.api.types.is_numeric_dtype(column):
            coded[name] = code_number(column, train)
            continue
        values = sorted(column[train].dropna().unique())
        for index, value in enumerate(values):
            if index or len(values) != 2:
                coded[f"{name}_{index}"] = (column == value).astype(int)
    frame = pd.DataFrame(coded)
    frame.columns = frame.columns.str.replace(r"\W", "_", regex=True).str.lower()
    if frame.columns.has_duplicates or "label" in frame:
        raise SystemExit(f"rename the columns that clash, or are called label: {list(frame)}")
    return frame.assign(label=pd.factorize(table.iloc[:, -1], sort=True)[0])


def training_rows(table: pd.DataFrame, seed: int) -> np.ndarray:
    """Pick three quarters of the rows, by class, keeping identical rows on one side."""
    groups = pd.util.hash_pandas_object(table.iloc[:, :-1], index=False)
    folds = StratifiedGroupKFold(4, shuffle=True, random_state=seed)
    chosen, _ = next(folds.split(table, table.iloc[:, -1].astype(str), groups))
    return np.isin(np.arange(len(table)), chosen)


def split(path: Path, out: Path, seed: int) -> tuple[Path, Path]:
    """Write NAME.train.csv and NAME.test.csv in `out`, and return their paths."""
    table = pd.read_csv(path)
    train = training_rows(table, seed)
    coded = code_table(table, train)
    files = out / f"{path.stem}.train.csv", out / f"{path.stem}.test.csv"
    out.mkdir(parents=True, exist_ok=True)
    coded[train].to_csv(files[0], index=False)
    coded[~train].to_csv(files[1], index=False)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for path in args.tables:
        split(path, args.out, args.seed)


if __name__ == "__main__":
    main()

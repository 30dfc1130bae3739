"""Time the reading of large generated tables: python benchmarks/reading.py FOLDER

The tables are written to FOLDER, which needs 1 GB, unless they are there already.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset


def lab_table(rows: int = 1_000_000) -> pa.Table:
    """Forty measurements with some cells missing, ten categories and a label."""
    rng = np.random.default_rng(0)
    words = pa.array(["low", "normal", "high"])
    columns = {
        f"test_{at}": pa.array(rng.normal(100, 20, rows).round(4), mask=rng.random(rows) < 0.02)
        for at in range(40)
    }
    names = [*(f"grade_{at}" for at in range(10)), "outcome"]
    return pa.table(columns | {name: words.take(rng.integers(0, 3, rows)) for name in names})


def bit_table(rows: int, columns: int) -> pa.Table:
    bits = np.random.default_rng(0).integers(0, 2, (columns + 1, rows), np.uint8)
    return pa.table({f"x{at}": column for at, column in enumerate(bits)})


TABLES = {
    "million.csv": lab_table,
    "million.parquet": lab_table,
    "pixels.csv": lambda: bit_table(60_000, 784),
    "wide.csv": lambda: bit_table(200, 20_000),
}


def measure(path: Path) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    rows, columns = read_dataset(path, TableOptions())[0].features.shape
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{path.name}: {rows:,} x {columns:,}, {path.stat().st_size / 1e6:.0f} MB, "
        f"{time.process_time() - cpu:.1f} CPU s, {time.perf_counter() - wall:.1f} s, {peak:.1f} GiB"
    )


def main(target: Path) -> None:
    """Each table is made and read in a process of its own, so that the peak memory is its own."""
    if target.name not in TABLES:
        target.mkdir(parents=True, exist_ok=True)
        for path in map(target.joinpath, TABLES):
            for _ in range(1 if path.exists() else 2):
                subprocess.run([sys.executable, __file__, path], check=True)
    elif target.exists():
        measure(target)
    else:
        write = csv.write_csv if target.suffix == ".csv" else parquet.write_table
        write(TABLES[target.name](), target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

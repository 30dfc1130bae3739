"""Learn the IWLS 2020 functions from their train and valid files; score on their test files.

python benchmarks/iwls.py DATA [--budget 2000]
"""

import argparse
import lzma
from functools import partial
from pathlib import Path

from suite import recorded, score


def learn(args, name):
    stem = args.data / "iwls2020" / name
    texts = [
        lzma.decompress(Path(f"{stem}.{part}.pla.xz").read_bytes()) for part in ("train", "valid")
    ]
    rows = [line for text in texts for line in text.decode().splitlines() if line[:1] in ("0", "1")]
    train = args.work / f"{name}.pla"
    train.write_text(
        "\n".join([f".i {len(rows[0].split()[0])}", ".o 1", ".type fr", *rows, ".e\n"])
    )
    flags = ["--max-gates", args.budget, "--metric", "accuracy"]
    return score(train, Path(f"{stem}.test.pla.xz"), args.work / name, flags)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--work", type=Path, default=Path("build/iwls"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    names = sorted(path.name[:4] for path in args.data.glob("iwls2020/*.test.pla.xz"))
    jobs = [({"function": name}, partial(learn, args, name)) for name in names]
    results = recorded(args.work / "results.csv", jobs)
    print(results[["accuracy", "ands", "cpu_s"]].mean().round(2))


if __name__ == "__main__":
    main()

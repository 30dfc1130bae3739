"""Write each example's circuit.v again from its model.json. With --train, learn that first."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.datasets import load_iris

import hdlgen
from hdlgen.cli import main

HERE = Path(__file__).resolve().parent
EXAMPLES = {
    "rules": "--max-gates 100",
    "compact": "--max-gates 400",
    "arithmetic": "--quant 7,3 --hidden 3",
    "forest": "--quant 7,3 --hidden 3 --trees 2 --depth 3",
    "logicnet": "--quant 6,3 --hidden 3 --depth 2 --width 6",
    "tsetlin": "--clauses 6",
}


def iris():
    bunch = load_iris(as_frame=True)
    table = bunch.data.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
    return table.assign(species=bunch.target_names[bunch.target])


def train(method, work):
    iris().to_csv(work / "iris.csv", index=False)
    flags = ["--method", method, *EXAMPLES[method].split(), "-o", str(work)]
    if status := main(["build", str(work / "iris.csv"), *flags]):
        sys.exit(status)
    (HERE / method).mkdir(exist_ok=True)
    shutil.copy(work / "model.json", HERE / method)


def verilog(method, work):
    hdlgen.export(hdlgen.load(HERE / method), work, ["verilog"])
    return (work / "circuit.v").read_text()


if __name__ == "__main__":
    for method in EXAMPLES:
        with TemporaryDirectory() as work:
            if "--train" in sys.argv[1:]:
                train(method, Path(work))
            (HERE / method / "circuit.v").write_text(verilog(method, Path(work)))

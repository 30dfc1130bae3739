"""The pipeline's first step: read the rows, and any trained model, and set the holdout aside."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.network import Network
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges
from hdlgen.data.options import HOLDOUT, TableOptions
from hdlgen.data.reading import read_dataset, read_test
from hdlgen.data.splits import hold_out
from hdlgen.errors import InputError, option

if TYPE_CHECKING:
    from hdlgen.flow.importing import Imported


@dataclass(frozen=True)
class Inputs:
    """What a build starts from. The `holdout` is only ever measured.

    `model` is converted or distilled in place of learning from the labels. `network` was trained
    on these training rows already. `validation` holds rows that no learner sees.
    """

    training: Dataset
    holdout: Dataset | None = None
    reading: TableOptions | None = None
    model: "Imported | None" = None
    network: Network | None = None
    validation: Dataset | None = None

    @property
    def scored(self) -> Dataset:
        return self.training if self.holdout is None else self.holdout


class ModelFile(NamedTuple):
    """`categories` has a `COLUMN=A,B,...` for each column whose categories the file lacks."""

    path: Path
    tolerance: float = 0.0
    allow_pickle: bool = False
    categories: tuple[str, ...] = ()


def read_inputs(
    path: Path | None,
    reading: TableOptions,
    *,
    test: Path | None = None,
    holdout: float | None = None,
    seed: int = 0,
    model: ModelFile | None = None,
    ranges: Ranges | None = None,
) -> Inputs:
    """The holdout is the `test` file, or the test rows that an archive has, or a share of rows.

    `ranges` are for a signal, whose samples are encoded as they are read.
    """
    imported = None
    data: Dataset
    held: Dataset | None
    if reading.is_signal:
        from hdlgen.data.windowing import read_signal, read_signal_test

        if path is None:
            raise InputError("a signal is learned from a file of samples: give DATA")
        if model:
            from hdlgen.flow.model_signals import read_model_signal

            imported, data, held = read_model_signal(model, path, test, reading, ranges or {})
        else:
            data, held = read_signal(path, reading, ranges or {})
            held = read_signal_test(test, data, reading) if test else held
        held = held if test or holdout is None else None
    elif model is None:
        data, held = read_dataset(path, reading)
        held = read_test(test, data, reading) if test else held if holdout is None else None
    else:
        from hdlgen.flow.model_rows import read_calibration, read_model_test

        if path is None:
            raise InputError("--model needs rows to calibrate on: hdlgen build DATA --model FILE")
        imported, data, reading, has_test = read_calibration(model, path, reading)
        test = test or (path if has_test and holdout is None else None)
        held = read_model_test(imported, test, data, reading) if test else None
    if held is None:
        data, held = split_off(data, HOLDOUT if holdout is None else holdout, seed)
    return Inputs(data, held, reading, imported)


def split_off(data: Dataset, holdout: float, seed: int) -> tuple[Dataset, Dataset | None]:
    """The training rows and the holdout, which is None if it would be empty."""
    if not 0 <= holdout < 1:
        raise InputError(f"{option('holdout')} is {holdout:g}, but must be at least 0 and below 1")
    kept, held = hold_out(data, holdout, seed)
    if isinstance(data.output, ClassOutput) and set(data.targets[kept]) != set(data.targets):
        raise InputError(
            f"{option('holdout', holdout)} leaves a class with no training row; lower it"
        )
    return (data.take(kept), data.take(held)) if len(held) else (data, None)

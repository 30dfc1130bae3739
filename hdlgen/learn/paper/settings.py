"""The settings of the paper's float network, and of each route from it to logic."""

from dataclasses import dataclass
from typing import Literal

from hdlgen.errors import InputError, option
from hdlgen.learn.settings import MethodSettings, setting

MOST_BITS, MOST_TREES = 32, 1000
_QUANT = "words of M bits, I of them fractional"
_LAST_LAYER = "how the class scores are made"


@dataclass(frozen=True, kw_only=True)
class ArithmeticSettings(MethodSettings):
    """Every route has these. All but `quant` are for training the network."""

    quant: tuple[int, ...] = setting((10, 6), _QUANT, "M,I", least=0)
    hidden: tuple[int, ...] = setting((5, 4, 3), "neurons in each hidden layer", "N,N", most=4096)
    optimiser: Literal["adam", "radam"] = setting("adam", "of the float network")
    scaling: Literal["robust", "zscore"] = setting("robust", "of the number columns")
    epochs: int = setting(200, "the most passes over the rows", most=1_000_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        quant = self.quant
        if not (len(quant) == 2 and 2 <= quant[0] <= MOST_BITS and quant[1] < quant[0]):
            raise InputError(
                f"{option('quant', quant)} is impossible: M,I needs 2 to {MOST_BITS} bits M, of "
                f"which I, from 0 to M - 1, are fractional; try {option('quant', (10, 6))}"
            )

    @property
    def training(self) -> "ArithmeticSettings":
        """The settings that the float network depends on, with the rest at their defaults."""
        return ArithmeticSettings(
            hidden=self.hidden, optimiser=self.optimiser, scaling=self.scaling, epochs=self.epochs
        )


@dataclass(frozen=True, kw_only=True)
class ForestSettings(ArithmeticSettings):
    quant: tuple[int, ...] = setting((7, 3), _QUANT, "M,I", least=0)
    trees: int | None = setting(
        None, "trees for each neuron (default 3; with --refine, all that pay)", most=MOST_TREES
    )
    depth: int = setting(10, "of each tree", most=100)
    bitwise: bool = setting(False, "one forest for each bit of each neuron")
    tie: Literal[0, 1] | None = setting(None, "with --bitwise, the bit of a tied vote (default 1)")
    inverse_weighting: bool = setting(True, "don't give rare activations more weight")
    refine: bool = setting(False, "train each layer on the circuit's own codes, and prune by gates")
    last_layer: Literal["arithmetic", "learned"] = setting("arithmetic", _LAST_LAYER)

    def __post_init__(self) -> None:
        super().__post_init__()
        bitwise = option("bitwise", True)
        if self.tie is not None and not self.bitwise:
            raise InputError(
                f"{option('tie')} settles a majority vote, which only {bitwise} has; add that"
            )
        is_plain = self.last_layer == "arithmetic" and self.inverse_weighting and not self.bitwise
        if self.refine and not is_plain:
            raise InputError(
                f"{option('refine', True)} grows its own word-wise trees and refits the last "
                f"layer, so leave out {bitwise}, {option('last_layer', 'learned')} and "
                f"{option('inverse_weighting', False)}"
            )


@dataclass(frozen=True, kw_only=True)
class LogicNetSettings(ArithmeticSettings):
    quant: tuple[int, ...] = setting((7, 3), _QUANT, "M,I", least=0)
    depth: int = setting(4, "layers of tables", most=100)
    width: int = setting(50, "tables in each layer", most=100_000)
    lut_size: int = setting(3, "inputs of each table", "K", most=12)
    last_layer: Literal["arithmetic", "learned"] = setting("arithmetic", _LAST_LAYER)

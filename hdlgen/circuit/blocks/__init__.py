"""The kinds of block. Each has one NumPy evaluation here and one component in `gateware`."""

from hdlgen.circuit.blocks.arithmetic import Neurons, Requantise, WeightedSums
from hdlgen.circuit.blocks.choices import Argmax, MajorityVote, Override, WinnerTakesAll
from hdlgen.circuit.blocks.curves import PiecewiseLinear, Squares
from hdlgen.circuit.blocks.images import Convolution, MaxPool
from hdlgen.circuit.blocks.logic import Clauses, LutLayer, PatchClauses
from hdlgen.circuit.blocks.trees import TreeCascade
from hdlgen.circuit.blocks.words import BitFields, Members, Thresholds

AnyBlock = (
    Argmax
    | BitFields
    | Clauses
    | Convolution
    | LutLayer
    | MajorityVote
    | MaxPool
    | Members
    | Neurons
    | Override
    | PatchClauses
    | PiecewiseLinear
    | Requantise
    | Squares
    | Thresholds
    | TreeCascade
    | WeightedSums
    | WinnerTakesAll
)

"""The integer IR, its input encoding and its file format."""

# ruff: noqa: F401

from hdlgen.circuit.blocks.arithmetic import Neurons, Requantise, WeightedSums
from hdlgen.circuit.blocks.choices import Argmax, MajorityVote, Override, WinnerTakesAll
from hdlgen.circuit.blocks.curves import PiecewiseLinear, Squares
from hdlgen.circuit.blocks.images import Convolution, MaxPool, Window
from hdlgen.circuit.blocks.logic import Clauses, LutLayer, PatchClause, PatchClauses
from hdlgen.circuit.blocks.streaming import (
    Accumulator,
    Average,
    Counter,
    Delay,
    Magnitudes,
    Peak,
    Trigger,
    WindowCounter,
)
from hdlgen.circuit.blocks.trees import Tree, TreeCascade
from hdlgen.circuit.blocks.words import BitFields, Members, Thresholds
from hdlgen.circuit.builder import Builder
from hdlgen.circuit.columns import CategoryColumn, Codes, Column, NumberColumn, Port, TextColumn
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.front_builder import FrontEndBuilder
from hdlgen.circuit.front_end import Feature, FrontEnd
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.outputs import ClassOutput, Output, ValueOutput
from hdlgen.circuit.ranges import Range

"""From a circuit to Amaranth: a component for each kind of block, and `Core` to join them."""

from hdlgen.gateware.arithmetic import Neuron
from hdlgen.gateware.choices import Argmax, MajorityVote, WinnerTakesAll
from hdlgen.gateware.core import Core
from hdlgen.gateware.logic import LutLayer
from hdlgen.gateware.trees import TreeCascade

__all__ = ["Argmax", "Core", "LutLayer", "MajorityVote", "Neuron", "TreeCascade", "WinnerTakesAll"]

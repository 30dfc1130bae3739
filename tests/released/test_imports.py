"""Users copy the examples of a release, so what those import must stay where it was."""

import inspect
from pkgutil import resolve_name

import pytest

# Each name, and the arguments that the example gave it.
SHOWN = {
    "hdlgen.boards.platforms:find_board": (1, ()),
    "hdlgen.boards.platforms:program": (2, ()),
    "hdlgen.boards.platforms:require_programmer": (1, ()),
    "hdlgen.circuit:Builder": (1, ()),
    "hdlgen.circuit:Thresholds": (1, ()),
    "hdlgen.circuit.learned:Learned": (1, ()),
    "hdlgen.cli:main": (1, ()),
    "hdlgen.data.encoders:fit_encoding": (1, ()),
    "hdlgen.flow.folder:BuildFolder": (1, ()),
    "hdlgen.flow.fpga:build_bitstream": (3, ("name",)),
    "hdlgen.gateware.stream:StreamPipeline": (2, ()),
}


@pytest.mark.parametrize("path", SHOWN)
def test_a_name_that_an_example_imported_takes_the_same_arguments(path):
    count, keywords = SHOWN[path]
    bound = inspect.signature(resolve_name(path)).bind(*range(count), **dict.fromkeys(keywords))
    assert len(bound.arguments) == count + len(keywords)

import pytest

from hdlgen.boards.frames import Frames
from hdlgen.boards.simulated import SimulatedBoard
from hdlgen.logic.stages import cut
from tests.boards import samples


@pytest.fixture(scope="session")
def frames():
    return Frames(samples.classifier().circuit, samples.classifier().aig)


@pytest.fixture(scope="session")
def board(frames):
    """One simulated board for all, so each test also meets what the last one left behind."""
    return SimulatedBoard(frames, cut(frames.aig, 3))

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import affine_transform

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.data.shifted_copies import _resample, with_shifted_copies
from hdlgen.data.splits import hold_out


def test_resampling_agrees_with_scipy():
    image = np.random.default_rng(0).random((9, 14, 2), np.float32)
    matrix, shift = np.float32([[1.1, -0.2], [0.15, 0.9]]), np.float32([1.3, -0.6])
    _resample(image[None], matrix[None], shift[None], moved := np.empty_like(image[None]))
    offset = (middle := np.array([4, 6.5])) + shift - matrix @ middle
    for channel in range(2):
        expected = affine_transform(image[..., channel], matrix, offset, order=1, mode="nearest")
        assert moved[0, ..., channel] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("white", [1, 255])
def test_copies_stay_black_and_white_and_beside_their_originals(white):
    pixels = white * np.random.default_rng(0).integers(0, 2, (40, 400), np.uint8)
    data = Dataset(pd.DataFrame(pixels), np.arange(40) % 2, ClassOutput((0, 1)), image=(20, 20, 1))
    more = with_shifted_copies(data, 3, seed=0)
    assert len(more) == 160 and {*more.features.to_numpy().ravel()} == {0, white}
    assert (more.features[:40] == pixels).all(axis=None)
    assert 0.1 < (more.features[40:80].to_numpy() != pixels).mean() < 0.45
    kept, held = hold_out(more, 0.25, seed=0)
    assert len(held) == 40 and not {*kept % 40} & {*held % 40}

import numpy as np
import pandas as pd
import pytest

from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError

AGES = pd.DataFrame({"age": [20, 50, 90]})


def test_a_ranges_ends_may_be_any_whole_numbers():
    ends = np.int64(0), np.float64(255)
    assert fit_encoding(AGES, ranges={"age": ends}) == fit_encoding(AGES, ranges={"age": (0, 255)})


@pytest.mark.parametrize("ends", [3, (0,), (0, 1.5), ("0", "9"), (0, np.nan)])
def test_any_other_range_is_refused(ends):
    with pytest.raises(InputError, match="two whole numbers"):
        fit_encoding(AGES, ranges={"age": ends})


def test_images_may_be_flat_but_not_laid_out_another_way():
    images = np.arange(120).reshape(5, 4, 2, 3)
    flat = images.reshape(5, -1)
    encoding = fit_encoding(pd.DataFrame(flat).add_prefix("x"), image=(4, 2, 3))
    assert (encoding.encode(images) == flat).all() and (encoding.encode(flat) == flat).all()
    with pytest.raises(InputError, match=r"shape \(4, 2, 3\), not \(3, 4, 2\)"):
        encoding.encode(images.transpose(0, 3, 1, 2))

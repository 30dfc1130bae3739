"""Copies of images that are shifted, and slightly turned and stretched, to train on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray

from hdlgen.data.dataset import Dataset
from hdlgen.data.limits import check_shape

# Standard deviations: of the shift as a share of the side, of the turn in radians, and of the
# stretch and shear.
SHIFT, TURN, STRETCH = 0.023, 0.075, 0.04


def can_shift(data: Dataset) -> bool:
    """Whether the rows are images, with no pixel left out or taken as a category."""
    has_image = bool(getattr(data, "image", None))
    return has_image and all(map(pd.api.types.is_numeric_dtype, data.features.dtypes))


def with_shifted_copies(data: Dataset, copies: int, seed: int) -> Dataset:
    """The images and this many copies of each, which any split keeps on their original's side."""
    check_shape("the images with their copies", (1 + copies) * len(data), data.features.shape[1])
    mover = ImageMover(data, np.random.default_rng(seed))
    like = data.features
    moved = (
        pd.DataFrame(mover.copies(slice(None)), like.index, like.columns) for _ in range(copies)
    )
    groups = np.arange(len(data)) if data.groups is None else data.groups
    return replace(
        data,
        features=pd.concat([like, *moved]),
        targets=np.tile(data.targets, 1 + copies),
        groups=np.tile(groups, 1 + copies),
    )


class ImageMover:
    """Makes copies whose pixels are like the originals': whole numbers, or black and white."""

    def __init__(self, data: Dataset, rng: np.random.Generator) -> None:
        assert data.image
        self.rng = rng
        self.images = np.ascontiguousarray(data.features.to_numpy()).reshape(-1, *data.image)
        shades = np.sort(pd.unique(self.images.ravel()))
        # Copies are rounded to a whole number of steps from the darkest shade, if there is a step.
        self.darkest, is_whole = float(shades[0]), (shades % 1 == 0).all()
        self.step = float(shades[1]) - self.darkest if len(shades) == 2 else float(is_whole)

    def copies(self, rows: slice) -> NDArray[Any]:
        """A copy of each of these images, as a row of pixels."""
        images = self.images[rows]
        count, rng = len(images), self.rng
        turns = rng.normal(0, TURN, (count, 1, 1)) * np.array([[0, -1], [1, 0]])
        matrices = np.eye(2) + turns + rng.normal(0, STRETCH, (count, 2, 2))
        shifts = rng.normal(0, SHIFT, (count, 2)) * images.shape[1:3]
        moved = np.empty(images.shape, np.float32)
        _resample(images.astype(np.float32), np.float32(matrices), np.float32(shifts), moved)
        if self.step:
            moved[:] = np.rint((moved - self.darkest) / self.step) * self.step + self.darkest
        return moved.astype(images.dtype).reshape(count, -1)


@njit(cache=True, nogil=True)
def _resample(images: NDArray[Any], matrices: Any, shifts: Any, moved: NDArray[Any]) -> None:
    """Interpolate between the pixels. Beyond its edge, an image goes on as at that edge."""
    count, height, width, channels = images.shape
    zero, half = np.float32(0), np.float32(0.5)
    last_row, last_column = np.float32(height - 1), np.float32(width - 1)
    for index in range(count):
        (a, b), (c, d) = matrices[index]
        image, copy = images[index], moved[index]
        middle = shifts[index, 0] + half * last_row, shifts[index, 1] + half * last_column
        for row in range(height):
            for column in range(width):
                down = np.float32(row) - half * last_row
                across = np.float32(column) - half * last_column
                y = min(max(a * down + b * across + middle[0], zero), last_row)
                x = min(max(c * down + d * across + middle[1], zero), last_column)
                top, left = np.uint32(y), np.uint32(x)
                bottom, right = top + np.uint32(y < last_row), left + np.uint32(x < last_column)
                y, x = y - np.float32(top), x - np.float32(left)
                for k in range(channels):
                    upper, lower = image[top, left, k], image[bottom, left, k]
                    upper += x * (image[top, right, k] - upper)
                    lower += x * (image[bottom, right, k] - lower)
                    copy[row, column, k] = upper + y * (lower - upper)

"""Clauses over pixels as pictures: white must be bright, black must be dark, and grey is free."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Tile = NDArray[np.uint8]

# By whether a pixel has a lower bound, plus two if it has an upper one.
SHADES = np.array([128, 255, 0, 200], np.uint8)
BACKGROUND = (221, 232, 246)
TILE_PIXELS = 84
CAPTION_PIXELS, GAP, TITLE_PIXELS = 14, 6, 110


def tile(literals: Iterable[int], shape: tuple[int, int, int]) -> Tile:
    """Literal 2i bounds value i of an image from below, 2i + 1 from above. Channels lie abreast."""
    bounds = np.zeros(shape, np.uint8)
    for literal in literals:
        bounds.flat[literal >> 1] |= 1 << (literal & 1)
    return SHADES[bounds].swapaxes(1, 2).reshape(shape[0], -1)


def sheet(rows: Sequence[tuple[str, Sequence[tuple[str, Tile]]]]) -> bytes:
    """A PNG with a line for each title and its captioned tiles."""
    height, width = next((t.shape for _, tiles in rows for _, t in tiles), (1, 1))
    zoom = max(1, TILE_PIXELS // height)
    across, down = max(zoom * width, TILE_PIXELS) + GAP, zoom * height + CAPTION_PIXELS + GAP
    size = TITLE_PIXELS + across * max(len(tiles) for _, tiles in rows), GAP + down * len(rows)
    page = Image.new("RGB", size, BACKGROUND)
    pen = ImageDraw.Draw(page)
    for line, (title, tiles) in enumerate(rows):
        top = GAP + line * down
        pen.text((GAP, top + down // 3), title[:18], fill="black")
        for place, (caption, pixels) in enumerate(tiles):
            left = TITLE_PIXELS + place * across
            page.paste(Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1)), (left, top))
            pen.text((left, top + zoom * height + 1), caption, fill="black")
    stream = io.BytesIO()
    page.save(stream, "PNG")
    return stream.getvalue()

"""Convolution, bit-parallel over the places that a patch can take.

A literal's *plane* has a bit for each place, so a clause is true where the AND of its literals'
planes is. A patch's features are its bits, in the order of `PatchClauses`, then `row > 0`,
`row > 1`, ... and `column > 0`, `column > 1`, ... for its top left corner.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.learn.bit_counting import count_ones
from hdlgen.learn.tsetlin.simd import (
    VECTOR_WORDS,
    WORD,
    Words,
    aligned_zeros,
    inlined,
    intersect,
    lowest_one,
    pack,
    words_for,
)

ONE = np.uint64(1)


class Geometry(NamedTuple):
    """An image of bits and the patch that slides over it. A table is one patch of one pixel."""

    height: int
    width: int
    channels: int
    patch_height: int
    patch_width: int

    @classmethod
    def flat(cls, bits: int) -> "Geometry":
        return cls(1, 1, bits, 1, 1)

    @property
    def rows(self) -> int:
        return self.height - self.patch_height + 1

    @property
    def columns(self) -> int:
        return self.width - self.patch_width + 1

    @property
    def slides(self) -> bool:
        return self.rows * self.columns > 1

    @property
    def patch_bits(self) -> int:
        return self.patch_height * self.patch_width * self.channels

    @property
    def features(self) -> int:
        return self.patch_bits + self.rows - 1 + self.columns - 1

    def pack(self, bits: NDArray[Any]) -> Words:
        """Rows of bits as the kernels read them: a channel at a time if the patch slides."""
        if self.slides:
            by_pixel = bits.reshape(len(bits), self.height * self.width, self.channels)
            bits = by_pixel.transpose(0, 2, 1).reshape(bits.shape)
        return pack(bits)


class Planes(NamedTuple):
    """One thread's view of the current image. Planes are cut into vectors of 512 places."""

    literals: Words  # by vector, literal and word
    everywhere: Words  # by vector and word
    matches: Words  # by vector and word: where the clause last looked at is true
    strip: Words

    @classmethod
    def blank(cls, geometry: Geometry) -> "Planes":
        """Planes that hold the position literals, which are the same for every image."""
        vectors = -(-geometry.rows * geometry.columns // (WORD * VECTOR_WORDS))
        row, column = np.divmod(np.arange(vectors * VECTOR_WORDS * WORD), geometry.columns)
        tests = [row < geometry.rows]
        tests += [row > edge for edge in range(geometry.rows - 1)]
        tests += [column > edge for edge in range(geometry.columns - 1)]
        packed = pack(np.array(tests))[:, :-1].reshape(-1, vectors, VECTOR_WORDS).swapaxes(0, 1)
        half = WORD * words_for(geometry.features) if geometry.slides else 0
        literals = aligned_zeros((vectors, 2 * half, VECTOR_WORDS), np.uint64)
        literals[:, geometry.patch_bits : geometry.features] = packed[:, 1:]
        literals[:, half + geometry.patch_bits : half + geometry.features] = ~packed[:, 1:]
        matches = aligned_zeros((vectors, VECTOR_WORDS), np.uint64)
        strip = np.zeros(words_for(geometry.height * geometry.columns) + 2, np.uint64)
        return cls(literals, packed[:, 0].copy(), matches, strip)


@inlined
def _word_at(words: Words, bit: int) -> np.uint64:
    """The 64 bits that start anywhere."""
    word, shift = bit >> 6, np.uint64(bit & 63)
    return words[word] >> shift | words[word + 1] << ONE << (np.uint64(63) - shift)


@inlined
def _cut_strip(strip: Words, image: Words, start: int, shape: Geometry) -> None:
    """Pack together as many bits of each of a channel's lines as there are columns of places."""
    columns = shape.width - shape.patch_width + 1
    for word in range(len(strip)):
        strip[word] = 0
    for line in range(shape.height):
        for done in range(0, columns, WORD):
            kept = ~np.uint64(0) >> np.uint64(max(0, WORD - columns + done))
            bits = _word_at(image, start + line * shape.width + done) & kept
            at = line * columns + done
            shift = np.uint64(at & 63)
            strip[at >> 6] |= bits << shift
            strip[(at >> 6) + 1] |= bits >> ONE >> (np.uint64(63) - shift)


@inlined
def load_image(planes: Planes, image: Words, shape: Geometry) -> None:
    """Fill the pixel literals' planes. Those of one column of the patch are shifts of one strip."""
    columns = shape.width - shape.patch_width + 1
    words = ((shape.height - shape.patch_height + 1) * columns + 63) >> 6
    half = planes.literals.shape[1] // 2
    for channel in range(shape.channels):
        for across in range(shape.patch_width):
            _cut_strip(planes.strip, image, channel * shape.height * shape.width + across, shape)
            for down in range(shape.patch_height):
                feature = (down * shape.patch_width + across) * shape.channels + channel
                for word in range(words):
                    bits = _word_at(planes.strip, down * columns + word * WORD)
                    planes.literals[word >> 3, feature, word & 7] = bits
                    planes.literals[word >> 3, half + feature, word & 7] = ~bits


@inlined
def match(planes: Planes, members: NDArray[np.int32], length: int) -> bool:
    """Whether a clause is true at any place. The places are left in `planes.matches`."""
    found = False
    for at in range(len(planes.matches)):
        found |= intersect(
            planes.literals[at], members, length, planes.everywhere[at], planes.matches[at]
        )
    return found


@inlined
def read_patch(planes: Planes, draw: np.uint64, bits: Words) -> None:
    """Put in `bits` the features of match number `draw` modulo the number of matches."""
    total = 0
    for word in range(planes.matches.size):
        total += count_ones(planes.matches[word >> 3, word & 7])
    skipped, word = np.int64(draw % np.uint64(total)), 0
    while skipped >= count_ones(planes.matches[word >> 3, word & 7]):
        skipped -= count_ones(planes.matches[word >> 3, word & 7])
        word += 1
    places = planes.matches[word >> 3, word & 7]
    for _ in range(skipped):
        places &= places - ONE
    place, literals = np.uint64(lowest_one(places)), planes.literals[word >> 3]
    for at in range(len(literals) // (2 * WORD)):
        gathered = np.uint64(0)
        for bit in range(WORD):
            gathered |= (literals[at * WORD + bit, word & 7] >> place & ONE) << np.uint64(bit)
        bits[at] = gathered

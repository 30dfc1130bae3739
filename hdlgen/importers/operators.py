"""The operators of a neutral network, which every importer of networks builds with."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hdlgen.circuit import Window
from hdlgen.importers.features import Floats
from hdlgen.importers.network import Convolved, Pooled, Units, relu, square, step
from hdlgen.importers.tensors import Ending, Function, Origin, Tensor, by_channel, have_one_base

# Functions with an exact form, and the points at which another is taken to be one of them.
_EXACT: tuple[Function, ...] = (relu, step, square)
_POINTS = np.outer([-1, 1], np.append(0, np.exp2(np.arange(-240, 241) / 8))).ravel()
# A probability below this counts as this, so that it has a logarithm.
LEAST_SHARE = 1e-9


def activated(tensor: Tensor, function: Function) -> Tensor:
    """The function of each entry."""
    return pointwise([tensor], function)


def pointwise(tensors: Sequence[Tensor], operation: Callable[..., Floats]) -> Tensor:
    """An operation on single values, of tensors that all are functions of one tensor.

    So an activation that is spelled in many steps, such as `x * sigmoid(x)`, becomes one table.
    """
    if not have_one_base(tensors):
        raise ValueError("the operands vary apart")
    sources = [tensor.source for tensor in tensors]

    def composed(values: Floats) -> Floats:
        return operation(*(source.function(values) for source in sources))

    if len(tensors) == 1 and sources[0].is_straight:
        result = _through(tensors[0], _known_form(operation))
    else:
        result = _through(sources[0].base, _known_form(composed))
    return replace(result, origin=Origin(sources[0].base, composed, False))


def _known_form(function: Function) -> Function:
    with np.errstate(all="ignore"):
        values = function(_POINTS)
    return next((f for f in _EXACT if np.allclose(values, f(_POINTS), 1e-6, 0)), function)


def held(tensor: Tensor) -> Tensor:
    """The same values on wires of their own, so that later sums don't each repeat their terms."""
    return _through(tensor, None)


def _through(tensor: Tensor, function: Function | None) -> Tensor:
    """A new node for these entries, which stay an image if they are one in any order."""
    first = next((node for node in tensor.terms if node.image and node.size == tensor.size), None)
    matrix = None if first is None else tensor.terms[first]
    if first is None or matrix is None or not _is_permutation(matrix):
        return Tensor.of(Units(tensor, function)).reshape(*tensor.shape)
    assert first.image
    pixels = tensor.take(np.argsort(matrix.indices))
    gains = by_channel(pixels.terms[first].data, first.image[2])
    offsets = by_channel(pixels.constants, first.image[2])
    result = Tensor.of(Units(pixels, function, first.image))
    if tensor.only_node and gains is not None and offsets is not None:
        if isinstance(first, Convolved) and not first.function:
            weights = first.weights * gains.reshape(len(first.weights), -1, 1)
            biases = first.biases * gains + offsets
            result = Tensor.of(replace(first, weights=weights, biases=biases, function=function))
        elif isinstance(first, Pooled) and function is relu and (gains > 0).all():
            # Before the pooling, the ReLU is a part of the convolution.
            earlier = first.inputs.reshape(*first.window.image) * gains + offsets
            result = Tensor.of(Pooled(_through(earlier, relu), first.window))
    return result.take(matrix.indices.reshape(tensor.shape))


def _is_permutation(matrix: Any) -> bool:
    is_one_each = (np.diff(matrix.indptr) == 1).all()
    return bool(is_one_each and len(np.unique(matrix.indices)) == matrix.shape[0])


def rearranged(
    tensors: Sequence[Tensor], rows: int, operation: Callable[[list[NDArray[np.float32]]], Any]
) -> list[Tensor]:
    """The results of an operation that only moves entries, or puts constants among them.

    The library itself runs it on a batch of the entries' numbers, and then of their negatives.
    """
    joined = tensors[0] if len(tensors) == 1 else Tensor.joined(tensors)
    results = []
    for places, constants in traced_places([tensor.shape for tensor in tensors], rows, operation):
        moved = joined.take(np.maximum(places, 0))
        results.append(moved * (places >= 0) + constants if (places < 0).any() else moved)
    return results


def traced_places(
    shapes: Sequence[tuple[int, ...]], rows: int, operation: Callable[..., Any]
) -> list[tuple[NDArray[np.int64], Floats]]:
    """For each result: where each entry comes from, or -1 and then the constant that it is."""
    sizes = [math.prod(shape) for shape in shapes]
    numbers = np.arange(1, rows * sum(sizes) + 1, dtype=np.float32).reshape(rows, -1)
    parts = np.split(numbers, np.cumsum(sizes)[:-1], axis=1)
    batches = [part.reshape(rows, *shape) for part, shape in zip(parts, shapes, strict=True)]
    found = []
    for plus, minus in zip(*(operation([s * b for b in batches]) for s in (1, -1)), strict=True):
        if plus.shape[:1] != (rows,):
            plus, minus = (
                each[None] if rows == 1 else each.reshape(rows, -1) for each in (plus, minus)
            )
        firsts = numbers[:, 0].reshape(-1, *[1] * (plus.ndim - 1))
        places = np.where(plus == minus, -1, plus - firsts).astype(np.int64)
        if (places != places[0]).any():
            raise ValueError("it mixes rows")
        found.append((places[0], np.where(places < 0, plus, 0)[0].astype(np.float64)))
    return found


def window_over(
    tensor: Tensor,
    size: ArrayLike,
    stride: ArrayLike = 1,
    before: ArrayLike = 0,
    after: ArrayLike = 0,
    dilation: ArrayLike = 1,
) -> Window:
    """A window over a tensor of (channels, height, width), or of (channels, length)."""
    channels, *sides = tensor.shape
    if len(sides) not in (1, 2):
        raise ValueError("only one or two dimensions")

    def pair(numbers: ArrayLike, unused: int) -> tuple[int, int]:
        *_, down, across = unused, *map(int, np.broadcast_to(numbers, len(sides)))
        return down, across

    padding = (*pair(before, 0), *pair(after, 0))
    image = (*pair(sides, 1), channels)
    return Window(image, pair(size, 1), pair(stride, 1), padding, pair(dilation, 1))


def padded_for(window: Window, shape: Sequence[int]) -> Window:
    """With any further padding at its end that gives an output of this shape, as ceil_mode does."""
    *_, height, width = 1, *shape[1:]
    top, left, bottom, right = window.padding
    bottom += (height - window.places[0]) * window.stride[0]
    right += (width - window.places[1]) * window.stride[1]
    return msgspec.structs.replace(window, padding=(top, left, bottom, right))


def convolved(tensor: Tensor, window: Window, weights: Floats, biases: Any, groups: int) -> Tensor:
    """Tensors have their channels first, and `weights` are by filter, channel, row and column."""
    taps = np.moveaxis(weights, 1, -1).reshape(groups, len(weights) // groups, -1)
    pixels, window = _pixels(tensor, window, 0)
    node = Convolved(pixels, window, taps.astype(np.float64), np.zeros(len(weights)) + biases)
    return _channels_first(Tensor.of(node).reshape(*node.image), tensor)


def max_pooled(tensor: Tensor, window: Window) -> Tensor:
    node = Pooled(*_pixels(tensor, window, -np.inf))
    return _channels_first(Tensor.of(node).reshape(*node.image), tensor)


def average_pooled(tensor: Tensor, window: Window, of_ones: Floats) -> Tensor:
    """`of_ones` is what the library gives for an image of ones, which shows its divisors."""
    height, width, channels = window.image
    counts = (window.pixels() < height * width).sum(axis=1).reshape(of_ones.shape[1:])
    sums = convolved(tensor, window, np.ones((channels, 1, *window.size)), 0, channels)
    return sums * (of_ones / counts)


def reduced(tensor: Tensor, axes: Sequence[int], of_ones: Floats, is_max: bool) -> Tensor:
    """The maxima, sums or means over some axes, of which 0 is that of the rows.

    `of_ones` is what the library gives for a row of ones.
    """
    own = [axis % (len(tensor.shape) + 1) - 1 for axis in axes]
    if min(own) < 0:
        raise ValueError("it mixes rows")
    places = np.moveaxis(tensor.places, own, range(-len(own), 0))
    groups = tensor.take(places.reshape(of_ones.size, -1))
    if len(tensor.shape) == 1 and not is_max:
        return (tensor.sum() * (of_ones.item() / tensor.size)).reshape(*of_ones.shape)
    window = window_over(groups, groups.shape[1:])
    if is_max:
        return max_pooled(groups, window).reshape(*of_ones.shape)
    return average_pooled(groups, window, of_ones.reshape(-1, 1)).reshape(*of_ones.shape)


def leaking(tensor: Tensor, slopes: Floats) -> Tensor:
    """A ReLU with a slope of its own below zero for each entry."""
    values = held(tensor)
    return values * slopes + activated(values, relu) * (1 - slopes)


def _pixels(tensor: Tensor, window: Window, blank: float) -> tuple[Tensor, Window]:
    """The tensor with its channels last. A border of blanks goes into the window's padding."""
    places = np.moveaxis(tensor.places, 0, -1).reshape(window.image)
    is_used = tensor.constants.ravel() != blank
    for matrix in tensor.terms.values():
        is_used |= np.diff(matrix.indptr) > 0
    rows, columns, _ = np.nonzero(is_used[places])
    if not len(rows):
        return tensor.take(places), window
    inner = places[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    first = np.array([rows.min(), columns.min()])
    border = np.append(first, np.subtract(places.shape, inner.shape)[:2] - first)
    padding = tuple((border + window.padding).tolist())
    return tensor.take(inner), msgspec.structs.replace(window, image=inner.shape, padding=padding)


def _channels_first(pixels: Tensor, like: Tensor) -> Tensor:
    planes = pixels.transpose(2, 0, 1)
    return planes if len(like.shape) == 3 else planes[:, 0]


def largest(tensor: Tensor) -> Tensor:
    window = Window((1, tensor.size, 1), (1, tensor.size))
    return Tensor.of(Pooled(tensor, window))


def exp_of_negative(values: Floats) -> Floats:
    """These arguments are never above zero, though the ranges of their wires can't show it."""
    return np.exp(np.minimum(values, 0))


def log_of_share(values: Floats) -> Floats:
    return np.log(np.maximum(values, LEAST_SHARE))


def log_softmax(logits: Tensor) -> Tensor:
    flat = Tensor.of(Units(logits.reshape(-1), image=(1, logits.size, 1)))
    below = flat - largest(flat)
    total = activated(below, exp_of_negative).sum()
    logarithm = activated(total, lambda values: np.log(np.maximum(values, 1)))
    return (below - logarithm).reshape(*logits.shape)


def softmax(logits: Tensor) -> Tensor:
    return activated(log_softmax(logits), exp_of_negative)


def ending_in(name: str, logits: Tensor) -> Tensor:
    """A "softmax" or "logsoftmax", which a classifier's circuit can leave out at its end."""
    result = softmax(logits) if name == "softmax" else log_softmax(logits)
    return replace(result, ending=Ending(name, logits))


def normalised(shares: Tensor) -> Tensor:
    """Each share divided by their sum, through logarithms."""
    return softmax(activated(shares, log_of_share))

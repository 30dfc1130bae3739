"""What each kind of block means, for one row, in plain Python that shares nothing with hdlgen."""

from itertools import product


def clip(value, low, high):
    return low if value < low else high if value > high else value


def thresholds(block, row):
    return [int(value >= threshold) for value, threshold in zip(row, block.thresholds, strict=True)]


def members(block, row):
    return [int(value in codes) for value, codes in zip(row, block.sets, strict=True)]


def bit_fields(block, row):
    fields = zip(row, block.starts, block.widths, strict=True)
    return [value // 2**start % 2**width for value, start, width in fields]


def clauses(block, row):
    return [int(all(row[item // 2] != item % 2 for item in clause)) for clause in block.clauses]


def patch_clauses(block, row):
    (_, width, channels), (patch_height, patch_width) = block.image, block.patch

    def holds(clause, top, left):
        places = product(range(top, top + patch_height), range(left, left + patch_width))
        patch = [row[(y * width + x) * channels + c] for y, x in places for c in range(channels)]
        return all(patch[item // 2] != item % 2 for item in clause.literals)

    def anywhere(clause):
        tops, lefts = (range(first, last + 1) for first, last in (clause.rows, clause.columns))
        return int(any(holds(clause, top, left) for top, left in product(tops, lefts)))

    return list(map(anywhere, block.clauses))


def lut_layer(block, row):
    addresses = [sum(row[tap] * 2**bit for bit, tap in enumerate(taps)) for taps in block.taps]
    return [table // 2**address % 2 for table, address in zip(block.tables, addresses, strict=True)]


def weighted_sums(block, row):
    sums = zip(block.terms, block.biases, strict=True)
    return [bias + sum(row[index] * weight for index, weight in terms) for terms, bias in sums]


def requantise(block, row):
    words = zip(row, block.shifts, block.lows, block.highs, strict=True)
    return [clip(value // 2**shift, low, high) for value, shift, low, high in words]


def neurons(block, row):
    totals = [
        bias + sum(weight * value for weight, value in zip(weights, row, strict=True))
        for weights, bias in zip(block.weights, block.biases, strict=True)
    ]
    return [clip(total // 2**block.shift, block.low, block.high) for total in totals]


def tree_cascade(block, row):
    outputs = []
    for tree in block.trees:
        node = 0 if tree.splits else -1
        while node >= 0:
            tested, threshold, below, above = tree.splits[node]
            node = below if row[tested] < threshold else above
        outputs += tree.leaves[-node - 1]
    return outputs


def windows(window, row):
    """For each place, the pixels under the window. A pixel is its channels, or None in padding."""
    height, width, channels = window.image
    top, left, bottom, right = window.padding

    def runs(first, stop, axis):
        step = window.dilation[axis]
        starts = range(first, stop - step * (window.size[axis] - 1), window.stride[axis])
        return [[start + step * tap for tap in range(window.size[axis])] for start in starts]

    def pixel(y, x):
        start = (y * width + x) * channels
        return row[start : start + channels] if 0 <= y < height and 0 <= x < width else None

    places = product(runs(-top, height + bottom, 0), runs(-left, width + right, 1))
    return [[pixel(y, x) for y in ys for x in xs] for ys, xs in places]


def convolution(block, row):
    outputs, share = [], len(block.fills) // block.groups
    for pixels in windows(block.window, row):
        for index, weights in enumerate(block.weights):
            first = index // (len(block.weights) // block.groups) * share
            words = [w for pixel in pixels for w in (pixel or block.fills)[first : first + share]]
            total = block.biases[index] + sum(a * b for a, b in zip(weights, words, strict=True))
            outputs.append(clip(total // 2 ** block.shifts[index], block.low, block.high))
    return outputs


def max_pool(block, row):
    inside = (filter(None, pixels) for pixels in windows(block.window, row))
    return [max(channel) for pixels in inside for channel in zip(*pixels, strict=True)]


def piecewise_linear(block, row):
    lines = [(sum(value >= start for start in block.starts), value) for value in row]
    return [(block.slopes[s] * x + block.intercepts[s]) // 2**block.shift for s, x in lines]


def squares(block, row):
    return [value**2 for value in row]


def ballots(block, row):
    pairs = list(zip(row[::2], row[1::2], strict=True))
    return [pairs[start : start + block.voters] for start in range(0, len(pairs), block.voters)]


def majority_vote(block, row):
    margins = [sum(p1 - p0 for p0, p1 in pairs) for pairs in ballots(block, row)]
    return [block.tie if margin == 0 else int(margin > 0) for margin in margins]


def winner_takes_all(block, row):
    return [max(pairs, key=lambda pair: pair[1])[0] for pairs in ballots(block, row)]


def argmax(block, row):
    return [row.index(max(row))]


def override(block, row):
    return [next((value for value, on in zip(block.values, row[1:], strict=True) if on), row[0])]


def meaning(block, row):
    return globals()[block.__struct_config__.tag](block, list(row))


def circuit_meaning(circuit, row):
    wires = list(row)
    for block in circuit.blocks:
        wires += meaning(block, [wires[wire] for wire in block.inputs])
    return wires[circuit.result]

"""Seeded damage to a file, for fuzzing the parsers."""


def damaged(data, rng):
    """The bytes with one to three flips, cuts, repeats or insertions."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 9])
        piece = data[at : at + length]
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in piece)
        odd = rng.choice([b"0", b"-1", b"9" * 30, b"\n", b" ", b"\xff", b"\x00", b'"'])
        data[at : at + length] = rng.choice([flipped, b"", piece * 2, odd])
    return bytes(data)

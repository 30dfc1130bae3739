"""Generate games of 6 x 6 Hex, and learn from the board who will win.

    python examples/hex.py out/hex --literal-budget 8

Black moves first and joins the top to the bottom; white joins left to right. Both move at
random. Each game gives one position, up to six moves before its end, as two bit planes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from hdlgen.cli import main as hdlgen

SIZE = 6
# A cell touches six others: those beside it, and two of the four diagonal ones.
TOUCHING = np.array([[0, 1, 1], [1, 1, 1], [1, 1, 0]])
PLAYERS = ("black", "white")
CELLS = [f"{column}{row}" for row in range(1, SIZE + 1) for column in "abcdef"]


def joins(stones):
    """Whether these stones form a chain from the top row to the bottom one."""
    chains, _ = ndimage.label(stones, TOUCHING)
    return bool(set(chains[0]) & set(chains[-1]) - {0})


def play(rng):
    """The moves of a game of random play, up to the one that wins it."""
    moves, planes = rng.permutation(SIZE * SIZE), np.zeros((2, SIZE, SIZE), bool)
    for turn, cell in enumerate(moves):
        planes[turn % 2].flat[cell] = True
        if turn >= 2 * SIZE - 2 and joins(planes[1].T if turn % 2 else planes[0]):
            break
    return moves[: turn + 1]


def positions(games, seed=0, most_moves_left=6):
    """A table with a column for each cell and colour, and the game's winner last."""
    rng = np.random.default_rng(seed)
    boards, winners = np.zeros((games, 2, SIZE * SIZE), np.uint8), []
    for board in boards:
        moves = play(rng)
        shown = moves[: len(moves) - rng.integers(most_moves_left + 1)]
        board[0, shown[0::2]] = board[1, shown[1::2]] = 1
        winners.append(PLAYERS[(len(moves) - 1) % 2])
    names = [f"{player}_{cell}" for player in PLAYERS for cell in CELLS]
    return pd.DataFrame(boards.reshape(games, -1), columns=names).assign(winner=winners)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to hdlgen build.")
    parser.add_argument("folder", type=Path, help="for games.csv and the build")
    parser.add_argument("--games", type=int, default=20_000)
    args, build_flags = parser.parse_known_args(arguments)
    args.folder.mkdir(parents=True, exist_ok=True)
    table = args.folder / "games.csv"
    positions(args.games).to_csv(table, index=False)
    build = ["build", str(table), "--method", "tsetlin", "--clauses", "200", "-o", str(args.folder)]
    return hdlgen([*build, *build_flags])


if __name__ == "__main__":
    sys.exit(main())

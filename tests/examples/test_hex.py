import json

import numpy as np
import pytest

from examples import hex as hex_game


def test_a_full_board_has_exactly_one_winner():
    for black in np.random.default_rng(0).random((200, 6, 6)) < 0.5:
        assert hex_game.joins(black) != hex_game.joins(~black.T)


def test_the_last_mover_has_the_chain():
    for _, row in hex_game.positions(50, most_moves_left=0).iterrows():
        black, white = row.iloc[:-1].to_numpy(bool).reshape(2, 6, 6)
        assert hex_game.joins(black) == (row.winner == "black") != hex_game.joins(white.T)


@pytest.mark.slow
def test_the_example_learns_the_winner(tmp_path):
    flags = ["--games", "2500", "--clauses", "20", "--epochs", "20", "--target", "aiger"]
    assert hex_game.main([str(tmp_path), *flags]) == 0
    assert json.loads((tmp_path / "summary.json").read_text())["circuit"]["accuracy"] > 0.6

"""The search's quick values, prices and words, against the front end that is built."""

import numpy as np
import pytest

from hdlgen.circuit import Range, Trigger, WindowCounter
from hdlgen.circuit.cost import ANDS
from hdlgen.learn.signal import recipes
from hdlgen.learn.signal.assembly import Assembly
from hdlgen.learn.signal.events import EventFeatures
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.nodes import Values, price
from hdlgen.learn.signal.operations import Operations
from hdlgen.learn.signal.proposals import Proposer
from hdlgen.learn.signal.recipes import Recipe, Stream
from hdlgen.learn.signal.softmax import Softmax, clusters_of, row_weights
from tests.samples import encoding_of


def features_on(windows, spans):
    graph = Operations(encoding_of(spans), ANDS)
    graph.timer = graph.node("window", [WindowCounter(windows.shape[1])], [], np.asarray)
    return Features(graph, Values(graph, windows), windows.shape[1])


def random_recipes(proposer, count):
    for _ in range(count):
        recipe = proposer.recipe()
        for _ in range(proposer.rng.randrange(6)):
            recipe = proposer.changed(recipe)
        proposer.chosen = [recipe]
        yield recipe


def as_codes(features, nodes, assembly):
    shifts = [feature.shift for feature in assembly.front_end.features]
    return np.array([features.measured(recipe)[1] for recipe in nodes.values()]).T >> shifts


@pytest.mark.parametrize(
    ("length", "span"),
    [(2, (0, 1)), (35, (-128, 127)), (100, (0, 1023)), (64, (-(2**23), 2**23 - 1))],
)
def test_any_recipe_measures_what_its_front_end_does(length, span):
    rng = np.random.default_rng(length)
    walks = rng.normal(0.5, 0.1, (40, 1, 2)) + rng.normal(0, 0.03, (40, length, 2)).cumsum(axis=1)
    windows = np.rint(span[0] + walks.clip(0, 1) * (span[1] - span[0])).astype(np.int64)
    features = features_on(windows, {"a": span, "b": span})
    chosen = {features.register(r): r for r in random_recipes(Proposer(2, length, 0), 120)}
    assembly = Assembly(features, chosen, 0)
    assert (assembly.front_end.measure(windows) == as_codes(features, chosen, assembly)).all()
    assert len(set(assembly.names)) == len(chosen)


def test_features_of_events_measure_what_their_front_end_does():
    rng, trigger = np.random.default_rng(0), Trigger(9, 12, 63)
    samples = rng.integers(-20, 20, (3000, 1))
    fired = 40 + np.cumsum(rng.integers(14, 80, 30))
    samples[fired] = 100
    graph = Operations(encoding_of({"v": (-128, 127)}), ANDS, runs_freely=True)
    wanted = graph.at_least(graph.channels[0], 64)
    graph.timer, graph.lead = graph.node("trigger", [trigger], [wanted], np.asarray), 32
    positions = np.append(63, np.diff(fired) - 1).clip(0, 63)
    windows, rows = samples[fired[:, None] + np.arange(-31, 9)], np.arange(30)
    features = EventFeatures(graph, windows, positions, rows == 0, rows)
    # An average's memory is longer than the lead, so the search only approximates it.
    exact = [
        recipe
        for recipe in random_recipes(Proposer(1, 8, 0, lead=32), 300)
        if all(
            t.stream.filter in ("", "change", "bend") and not (t.stream.smoothing or t.hysteresis)
            for t in recipe.tests
        )
    ]
    assert any(r.kind == "interval" for r in exact) and any(r.relative for r in exact)
    chosen = {features.measured(recipe)[0]: recipe for recipe in exact}
    assembly = Assembly(features, chosen, 0)
    assert (assembly.front_end.run(samples).codes == as_codes(features, chosen, assembly)).all()


@pytest.fixture
def square_waves():
    """Between 0 and 1,000, with 1, 2 or 4 rises in each half of the window."""
    periods = np.array([16, 8, 4] * 10)[:, None]
    windows = 1000 * (np.arange(32) % periods >= periods // 2)[..., None]
    return features_on(windows, {"ax": (0, 1023)}), windows


def test_a_feature_says_what_it_measures(square_waves):
    features, windows = square_waves
    recipe = Recipe("crossings", (recipes.Test(Stream(0), slack=0.6),), (16, 32))
    assembly = Assembly(features, {features.register(recipe): recipe}, 0)
    (feature,), (column,) = assembly.front_end.features, assembly.encoding.columns
    assert column.name == "ax_crossings"
    assert (
        feature.meaning == "crossings of `ax` upward through 512 in the second half of the window"
    )
    assert (feature.during, feature.levels, column.domain) == ((16, 32), (512,), Range(0, 7))
    assert assembly.front_end.measure(windows[:3]).ravel().tolist() == [1, 2, 4]


def test_a_stream_is_paid_for_once(square_waves):
    features, _ = square_waves
    test = recipes.Test(Stream(0, filter="change"), level=3)
    one, other = (features.register(Recipe(kind, (test,), (0, 32))) for kind in ("count", "max"))
    shared = price([features.stream(test.stream, 1)])
    assert shared > 50
    assert price([one, other]) == price([one]) + price([other]) - shared


def test_a_difference_that_only_some_groups_show_gains_little():
    rng = np.random.default_rng(0)
    targets, groups = np.arange(2400) % 2, np.arange(2400) // 200
    clusters = clusters_of(targets, groups, 0)
    order = np.lexsort((clusters, targets))
    model = Softmax(targets[order], row_weights(targets, groups, None)[order], clusters[order], 0)
    effects = np.array([np.full(12, 0.5), [3, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]])
    columns = (rng.normal(size=(2, 2400)) + effects[:, groups] * (targets - 0.5))[:, order]
    columns = (columns / columns.std(axis=1, keepdims=True)).astype(np.float32)
    in_all, in_two = model.gains(columns, np.zeros(2))
    assert in_all > 5 * in_two
    before = model.loss
    model.add(columns[0])
    assert before - model.loss == pytest.approx(in_all, rel=0.25)
    assert model.gains(columns[:1], np.zeros(1))[0] < in_all / 100

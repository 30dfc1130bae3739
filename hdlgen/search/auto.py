"""The methods `auto` and `rules`: try kinds of circuit at several sizes, and keep the best."""

from dataclasses import replace
from functools import partial

from hdlgen.circuit import ClassOutput
from hdlgen.constraints.recall import recall_floors
from hdlgen.data.encoders import fit_encoding, text_column
from hdlgen.data.shifted_copies import can_shift
from hdlgen.errors import InputError, option
from hdlgen.learn.api import Learned, Task
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.lutnet.settings import LutNetSettings
from hdlgen.learn.rules.settings import RuleSettings
from hdlgen.learn.tsetlin.settings import TsetlinSettings
from hdlgen.search.families import has_room_for_lutnet, lut_family, network_family, rule_families
from hdlgen.search.selection import LARGEST_WITHOUT_BUDGET, best_of

# Unused low bits cost no gates, and the extra ones place thresholds in a skewed column.
PORT_BITS = 10
# The most tests in one rule. Longer rules spare adders, and shorter ones are easier to read.
READABLE_TESTS, EFFICIENT_TESTS = 3, 8
# With fewer images than this, and fewer gates for each class, a scorecard can beat a LUT network.
MANY_IMAGES, LUTNET_GATES_A_CLASS = 20_000, 200


def learn_rules(task: Task, settings: RuleSettings) -> Learned:
    """The best scorecard or decision tree, with rules short enough to read."""
    distiller = _distiller(task)
    families = rule_families(distiller, task, settings.max_tests, READABLE_TESTS)
    return best_of(families, distiller, task.budget)


def learn_auto(task: Task, settings: RuleSettings) -> Learned:
    """The best circuit of any kind that suits the data."""
    is_regression = not isinstance(task.data.output, ClassOutput)
    if settings.max_tests is not None and is_regression:
        raise InputError(
            f"{option('max_tests')} needs classes; for regression use "
            f"{option('method', 'tsetlin')} with {option('literal_budget')}"
        )
    if _suits_lutnet(task) and settings.max_tests is None:
        from hdlgen.learn.lutnet.learner import learn_lutnet

        learned = learn_lutnet(task, LutNetSettings())
        why = "Tried only a LUT network, which suits images best within a budget of LUTs."
        return replace(learned, notes=(why, *learned.notes))
    task = task.with_copies()
    # Tsetlin machines win on text, and lose on other tables. Only they learn values.
    suits_tsetlin = is_regression or (task.text and not task.teacher)
    if suits_tsetlin and not (task.monotone or task.unaffordable) and settings.max_tests is None:
        from hdlgen.learn.tsetlin.learner import learn_tsetlin

        learned = learn_tsetlin(task, TsetlinSettings())
        why = "Tried only a Tsetlin machine, which suits text and regression best."
        return replace(learned, notes=(why, *learned.notes))
    distiller = _distiller(task)
    families = rule_families(distiller, task, settings.max_tests, EFFICIENT_TESTS)
    if not task.monotone:
        families.append(network_family(distiller, task, task.max_gates or LARGEST_WITHOUT_BUDGET))
        families += [lut_family(distiller, task)] if has_room_for_lutnet(task) else []
    return best_of(families, distiller, task.budget)


def _suits_lutnet(task: Task) -> bool:
    data, is_free = task.data, not (task.monotone or task.unaffordable)
    if not (can_shift(data) and is_free and task.max_gates and has_room_for_lutnet(task)):
        return False
    classes = len(data.class_output("lutnet").classes)
    return len(data) >= MANY_IMAGES or task.max_gates >= LUTNET_GATES_A_CLASS * classes


def _distiller(task: Task) -> Distiller:
    data, texts = task.data, dict.fromkeys(task.text, partial(text_column, 1000))
    floors = recall_floors(data.class_output("rules"), task.min_recall)
    encoding = fit_encoding(
        data.features,
        bits=PORT_BITS,
        ranges=task.ranges,
        edges=task.edges,
        texts=texts,
        image=data.image,
    )
    return Distiller(
        data, encoding, task.metric, task.seed, floors, task.teacher, task.unaffordable
    )

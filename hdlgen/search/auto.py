"""The methods `auto` and `rules`: try kinds of circuit at several sizes, and keep the best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.monotone import Monotone
from hdlgen.constraints.recall import recall_floors
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges, fit_encoding, text_column
from hdlgen.errors import InputError
from hdlgen.learn.api import Learned
from hdlgen.learn.distillation.distiller import Distiller, RawTeacher
from hdlgen.search.families import network_family, rule_families
from hdlgen.search.selection import LARGEST_WITHOUT_BUDGET, best_of

# Unused low bits cost no gates, and the extra ones place thresholds in a skewed column.
PORT_BITS = 10
# The most tests in one rule. Longer rules spare adders, and shorter ones are easier to read.
READABLE_TESTS, EFFICIENT_TESTS = 3, 8


def learn_rules(
    data: Dataset,
    *,
    seed: int,
    max_gates: int | None = None,
    metric: str = "balanced_accuracy",
    min_recall: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    text: Sequence[str] = (),
    monotone: Sequence[Monotone] = (),
    teacher: RawTeacher | None = None,
    max_tests: int | None = None,
) -> Learned:
    """The best scorecard or decision tree, with rules short enough to read."""
    distiller = _distiller(data, seed, metric, min_recall, ranges, text, teacher)
    return best_of(
        rule_families(distiller, monotone, max_tests, READABLE_TESTS), distiller, max_gates
    )


def learn_auto(
    data: Dataset,
    *,
    seed: int,
    max_gates: int | None = None,
    metric: str = "balanced_accuracy",
    min_recall: Mapping[str, float] | None = None,
    ranges: Ranges | None = None,
    text: Sequence[str] = (),
    monotone: Sequence[Monotone] = (),
    teacher: RawTeacher | None = None,
    max_tests: int | None = None,
) -> Learned:
    """The best circuit of any kind that suits the data."""
    if max_tests is not None and not isinstance(data.output, ClassOutput):
        raise InputError(
            "--max-tests needs classes; for regression use --method tsetlin --literal-budget N"
        )
    # Measured: Tsetlin machines win on text, and lose on other tables. Only they learn values.
    suits_tsetlin = not isinstance(data.output, ClassOutput) or (text and not teacher)
    if suits_tsetlin and not monotone and max_tests is None:
        from hdlgen.learn.tsetlin import learn_tsetlin

        learned = learn_tsetlin(
            data, seed=seed, ranges=ranges, text=text, metric=metric, max_gates=max_gates
        )
        why = "Tried only a Tsetlin machine, which suits text and regression best."
        return replace(learned, notes=(why, *learned.notes))
    distiller = _distiller(data, seed, metric, min_recall, ranges, text, teacher)
    families = rule_families(distiller, monotone, max_tests, EFFICIENT_TESTS)
    if not monotone:
        families.append(network_family(distiller, max_gates or LARGEST_WITHOUT_BUDGET))
    return best_of(families, distiller, max_gates)


def _distiller(
    data: Dataset,
    seed: int,
    metric: str,
    min_recall: Mapping[str, float] | None,
    ranges: Ranges | None,
    text: Sequence[str],
    teacher: RawTeacher | None,
) -> Distiller:
    floors = recall_floors(data.class_output("rules"), min_recall or {})
    texts = dict.fromkeys([text] if isinstance(text, str) else text, partial(text_column, 1000))
    encoding = fit_encoding(
        data.features, bits=PORT_BITS, ranges=ranges, texts=texts, image=data.image
    )
    return Distiller(data, encoding, metric, seed, floors, teacher)

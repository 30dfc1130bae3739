"""`CircuitClassifier`: a whole build as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from hdlgen.circuit.columns import category_text
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.errors import InputError
from hdlgen.estimators.base import TableEstimator, by_position, label_name
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions, mapping
from hdlgen.flow.pipeline import build
from hdlgen.learn.settings import several


class CircuitClassifier(ClassifierMixin, TableEstimator):
    """Learns a logic circuit, synthesises it and checks it, as `hdlgen build --holdout 0` does.

    X is an array of numbers, or a DataFrame that may also hold categories. NaN is a missing cell.

    Parameters
    ----------
    max_gates : The most ANDs that the circuit's AIG may have. None finds the knee of the curve.
    max_luts : In place of `max_gates`, the most LUTs that the circuit may map to.
    lut_inputs : The inputs of the device's LUT: 4, which is the default, or 6.
    method : "auto", "rules", "score", "compact", "lutnet", "tsetlin", or one of the paper's
        "arithmetic", "forest" and "logicnet".
    metric : "balanced_accuracy" or "accuracy".
    min_recall : From a class to the share of its rows that must be found.
    rules : Rules to obey, each as "EXPR => CLASS".
    monotone : Directions to keep, each as "COLUMN:up|down[:CLASS]".
    ranges : From a column, or a pattern, to the (low, high) or (low, high, step) of its values.
    quant : The fixed-point scheme (m, i) of "arithmetic", "forest" and "logicnet".
    hidden : The widths of the network's hidden layers, for the methods that train one.
    options : The method's other settings, by name, such as {"trees": 4, "lut_size": 3}.
    random_state : The seed.

    Attributes
    ----------
    classes_ : The labels, sorted.
    circuit_ : The `Circuit`, for `hdlgen.export` and `hdlgen.Core`.
    summary_ : What `summary.json` would hold, measured on the training rows.
    """

    def __init__(
        self,
        max_gates: int | None = None,
        *,
        max_luts: int | None = None,
        lut_inputs: int | None = None,
        method: str = "auto",
        metric: str = "balanced_accuracy",
        min_recall: Mapping[Any, float] | None = None,
        rules: Sequence[str] = (),
        monotone: Sequence[str] = (),
        ranges: Mapping[str, tuple[float, ...]] | None = None,
        quant: tuple[int, int] | None = None,
        hidden: Sequence[int] | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.max_gates = max_gates
        self.max_luts = max_luts
        self.lut_inputs = lut_inputs
        self.method = method
        self.metric = metric
        self.min_recall = min_recall
        self.rules = rules
        self.monotone = monotone
        self.ranges = ranges
        self.quant = quant
        self.hidden = hidden
        self.options = options
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        column = label_name(y)
        X, y = self._checked_pair(X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, and a classifier needs two or more")
        data = dataset_from_arrays(X, pd.Series(y, name=column))
        built = build(Inputs(data), self._build_options())
        self.circuit_, self.summary_ = built.circuit, built.summary
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        answers = self.circuit_.predict(by_position(self._checked(X, reset=False)))
        return answers.astype(self.classes_.dtype)

    @available_if(lambda self: not hasattr(self, "circuit_") or self.circuit_.calibration)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated probabilities, in the order of `classes_`.

        The likeliest class need not be `predict`'s, which follows the metric, floors and rules.
        """
        check_is_fitted(self)
        output = self.circuit_.class_output("a probability")
        shares = self.circuit_.predict_proba(by_position(self._checked(X, reset=False)))
        return shares[:, [output.index(label) for label in self.classes_]]

    def _build_options(self) -> BuildOptions:
        settings = mapping("options", self.options, '{"trees": 4}')
        if "seed" in settings:
            raise InputError("give the seed as random_state, and not in options")
        named = {"quant": self.quant, "hidden": self.hidden}
        floors = mapping("min_recall", self.min_recall, '{"admit": 0.95}')
        return BuildOptions(
            method=self.method,
            seed=self._seed(),
            max_gates=self.max_gates,
            max_luts=self.max_luts,
            lut_inputs=self.lut_inputs,
            metric=self.metric,
            min_recall={category_text(name): floor for name, floor in floors.items()},
            rules=several(self.rules),
            monotone=several(self.monotone),
            ranges=self.ranges or {},
        ).with_settings(
            {name: value for name, value in named.items() if value is not None} | settings
        )

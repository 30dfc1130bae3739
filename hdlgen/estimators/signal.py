"""`SignalClassifier`: a whole build on windows of samples, as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.data.channels import encode_channels, fit_channels
from hdlgen.data.options import TableOptions
from hdlgen.data.recordings import from_windows
from hdlgen.data.signals import Windows
from hdlgen.data.table import Table
from hdlgen.errors import InputError
from hdlgen.estimators.base import TableEstimator
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions, mapping
from hdlgen.flow.pipeline import build
from hdlgen.learn.settings import several


class SignalClassifier(ClassifierMixin, TableEstimator):
    """Learns a clocked circuit's features and classifier, as `hdlgen build --signal` does.

    X has the shape (windows, samples, channels), or (windows, samples) for one channel. The
    channels are called ch0, ch1 and so on. Whole numbers reach their ports unchanged.

    Parameters
    ----------
    max_gates : The most gates that the circuit may have: its ANDs, and six for each flip-flop.
    max_luts : In place of `max_gates`, the most LUTs that the circuit may map to.
    lut_inputs : The inputs of the device's LUT: 4, which is the default, or 6.
    metric : "balanced_accuracy" or "accuracy".
    rules : Rules to obey, each as "EXPR => CLASS" in the names of the learned features.
    ranges : From a channel to the (low, high) codes of its converter.
    options : The method's other settings, by name.
    random_state : The seed.

    Attributes
    ----------
    classes_ : The labels, sorted.
    circuit_ : The `Circuit`, for `hdlgen.export` and `hdlgen.SignalStream`.
    summary_ : What `summary.json` would hold, measured on the training windows.
    """

    def __init__(
        self,
        max_gates: int | None = None,
        *,
        max_luts: int | None = None,
        lut_inputs: int | None = None,
        metric: str = "balanced_accuracy",
        rules: Sequence[str] = (),
        ranges: Mapping[str, tuple[int, int]] | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.max_gates = max_gates
        self.max_luts = max_luts
        self.lut_inputs = lut_inputs
        self.metric = metric
        self.rules = rules
        self.ranges = ranges
        self.options = options
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Windows with equal `groups`, such as one subject's, stay on one side of every split."""
        X, y = self._checked_pair(np.asarray(X), y)
        check_classification_targets(y)
        options = BuildOptions(
            method="signal",
            seed=self._seed(),
            max_gates=self.max_gates,
            max_luts=self.max_luts,
            lut_inputs=self.lut_inputs,
            metric=self.metric,
            rules=several(self.rules),
            ranges=self.ranges or {},
        ).with_settings(mapping("options", self.options, "{}"))
        TableOptions(window=X.shape[1]).require_signal()
        values = from_windows(Table("X", {}), X, TableOptions()).values
        channels = fit_channels([values], options.ranges)
        labels = dataset_from_arrays(np.zeros((len(y), 1)), y)
        data = Windows(
            *(pd.DataFrame(index=labels.features.index), labels.targets, labels.output),
            channels=channels,
            samples=encode_channels(channels, values).reshape(*X.shape[:2], -1),
        )
        built = build(Inputs(replace(data, groups=_numbered(groups, len(y)))), options)
        self.classes_, self.circuit_, self.summary_ = np.unique(y), built.circuit, built.summary
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = self._checked(np.asarray(X), reset=False)
        return self.circuit_.predict(np.atleast_3d(X)).astype(self.classes_.dtype)


def _numbered(groups: Any, windows: int) -> NDArray[np.int64] | None:
    if groups is None:
        return None
    if np.shape(groups) not in ((windows,), (windows, 1)) or pd.isna(np.asarray(groups)).any():
        raise InputError(f"groups needs one value for each of the {windows:,} windows")
    numbers = pd.factorize(np.ravel(groups))[0]
    if not numbers.any():
        raise InputError("groups has one value, so no window could validate; leave it out")
    return numbers

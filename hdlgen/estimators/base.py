"""What the estimators share: scikit-learn's conventions for input and seeds."""

from numbers import Integral
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import column_or_1d, validate_data

from hdlgen.errors import InputError
from hdlgen.learn.settings import require_count


class TableEstimator(BaseEstimator):
    """Takes tables with missing cells and categories, and images."""

    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """A DataFrame may hold categories and text; anything else must be numbers."""
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, allow_nd=True, ensure_all_finite="allow-nan")

    def _checked_pair(self, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
        if y is None:
            raise InputError(f"{self} requires y to be passed, but the target y is None")
        X, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        return X, check_array(y, ensure_2d=False, dtype=None, input_name="y")

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            require_count("random_state", self.random_state, 2**32 - 1, least=0)
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def by_position(X: Any) -> Any:
    """scikit-learn has checked any names, and its rule is that columns go by position."""
    return X.set_axis(range(X.shape[1]), axis=1) if isinstance(X, pd.DataFrame) else X


def label_name(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else None

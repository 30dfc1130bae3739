"""The processor's own population count, for compiled code."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])

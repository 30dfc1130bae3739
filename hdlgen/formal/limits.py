"""The solver's time limit. The command line reads this, so it imports nothing heavy."""

import math
from numbers import Real

from hdlgen.errors import InputError, option

SECONDS = 60.0


def require_seconds(seconds: object) -> None:
    if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
        raise InputError(f"{option('seconds', seconds)} must be a number above 0")

"""Progress and warnings go to the `hdlgen` logger; the command line shows them on stderr."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from hdlgen.interrupts import stop_if_interrupted

Item = TypeVar("Item")

log = logging.getLogger("hdlgen")

QUIET_SECONDS = 3


def track(items: Collection[Item], activity: str) -> Iterator[Item]:
    """Yield the items, and say now and then how far the loop has come."""
    last_said = time.monotonic()
    for done, item in enumerate(items):
        stop_if_interrupted()
        if time.monotonic() - last_said > QUIET_SECONDS:
            log.info("%s: %d of %d", activity, done, len(items))
            last_said = time.monotonic()
        yield item

"""Times every public operation through each interface, at a usual size and at ten times that."""

import statistics
import time
from collections.abc import Callable

from . import graphs


def median_ms(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:]) * 1000


def template(key: str, conditions: int) -> graphs.Json:
    """That many conditions in a row, and then a wait that never ends."""
    return graphs.template(key, *[graphs.CONDITION] * conditions, graphs.WAIT)

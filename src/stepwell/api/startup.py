"""Loading a thousand modules quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def first_import(module: str) -> Iterator[None]:
    """Keep the garbage collector from what is loaded with `module`, which lasts to the end anyway.

    It would walk all of it several times while loading, and again at the exit. In a worker's
    pool, each walk would also copy the pages that the processes share.
    """
    if module in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

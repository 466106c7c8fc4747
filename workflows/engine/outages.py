"""Waiting for the database to come back."""

import time
from collections.abc import Callable
from typing import TypeVar

from ..db.connect import DatabaseUnavailable, SchemaMismatch

T = TypeVar("T")

_MISMATCH_PATIENCE = 600.0  # seconds; mostly it takes a restart to end one


def persist(work: Callable[[bool], T], patience: float) -> T:
    """Try through an outage for up to `patience` seconds. `work` is told if it is a repeat."""
    began, pause, repeated = time.monotonic(), 0.02, False
    while True:
        try:
            return work(repeated)
        except DatabaseUnavailable as error:
            if isinstance(error, SchemaMismatch):
                patience = min(patience, _MISMATCH_PATIENCE)
            if time.monotonic() - began > patience:
                raise
        time.sleep(pause)
        pause, repeated = min(pause * 2, 1), True

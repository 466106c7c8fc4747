"""Waiting for a condition, with a deadline that only a fault should reach."""

import time

PATIENCE = 60


def until(condition, what=None):
    """Give the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            raise AssertionError(f"never happened: {what or code.co_qualname}")
        time.sleep(0.05)
    return value

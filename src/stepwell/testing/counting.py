"""How often something was expected, and how often it happened."""


def miscount(found: int, times: int | None) -> str | None:
    """None if `found` is as expected: exactly `times`, or for None at least once."""
    if found == times or (times is None and found):
        return None
    expected = "at least once" if times is None else _often(times)
    return f"expected {expected}, but it happened {_often(found)}"


def _often(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")

"""Refuses deeply nested JSON before a parser recurses into it."""

from itertools import accumulate

from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import MAX_DEPTH

MAX_NESTING = 2 * MAX_DEPTH  # room for a request's own wrapping around the deepest data

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes, +1 and -1
_OTHERS = bytes(set(range(256)) - set(b'[{]}"'))


def check_nesting(body: bytes) -> None:
    if b"\0" in body:  # UTF-16 or UTF-32, whose strings could hide brackets from the count
        raise StepwellError("invalid_request", "the body must be JSON in UTF-8")
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _OTHERS)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if any(map(MAX_NESTING.__lt__, accumulate(memoryview(outside_strings).cast("b")))):
        raise StepwellError(
            "invalid_request",
            f"the body is nested more than {MAX_NESTING} deep",
            {"max_depth": MAX_NESTING},
        )

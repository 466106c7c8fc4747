"""Keeping users' text from being read as anything else."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def without_controls(text: str) -> str:
    """Only tabs and newlines are kept, so no database refuses it and no terminal obeys it."""
    return _CONTROL.sub("", "\n".join(text.splitlines()))


def one_line(text: str) -> str:
    return " ".join(without_controls(text).split())


def inert(text: str) -> str:
    """For chat: no mention, tag or disguised link, which services find even in "plain" text."""
    broken = text.replace("@", "@\N{ZERO WIDTH SPACE}").replace("](", "]\N{ZERO WIDTH SPACE}(")
    return broken.replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")

"""The examples of docs/celery.md."""

import re
import shlex

from .fleet import ROOT

TEXT = (ROOT / "docs" / "celery.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", TEXT, re.DOTALL | re.MULTILINE)


def listings(file_name):
    return [block for block in blocks("python") if block.startswith(f"# {file_name}")]


def commands(containing):
    """The arguments after `celery` on each line of the one shell block with this text."""
    (block,) = [block for block in blocks("sh") if containing in block]
    return [shlex.split(line)[1:] for line in block.splitlines()]

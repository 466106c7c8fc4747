"""A round asks for a verdict or, as a form, for data. These are the words that differ."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    people: str
    settled: str  # the code that someone gets who comes second

    @property
    def notification(self) -> str:
        return f"{self.name}.requested"


APPROVAL = Kind("approval", "approvers", "already_decided")
FORM = Kind("form", "assignees", "already_submitted")
KINDS = {kind.name: kind for kind in (APPROVAL, FORM)}

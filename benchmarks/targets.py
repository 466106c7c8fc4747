"""A row of the final table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    work: str
    must: str
    aim: str
    measured: str
    must_met: bool
    aim_met: bool

"""What the doctor reports."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Severity
    code: str
    message: str
    advice: str


@dataclass(frozen=True, slots=True)
class Diagnosis:
    findings: list[Finding]  # the gravest first

    def passes(self, *, strict: bool = False) -> bool:
        """Whether there is no error; with `strict`, no warning either."""
        failing = SEVERITIES[: 2 if strict else 1]
        return not any(each.severity in failing for each in self.findings)

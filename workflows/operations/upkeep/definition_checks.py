"""Whether this application has all that the stored definitions need."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from typing import Any

from ...authoring.definitions.lookup import Validator
from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...features.webhooks_in.verifiers import UNSIGNED, Verifiers
from ...language.errors import StepwellError
from ...language.graph import config_of
from ...subjects.sources import AdaptedSource
from .findings import Finding
from .queries import health

_SHOWN = 3


def check_definitions(runtime: Runtime, tx: Transaction) -> Iterator[Finding]:
    validator = cache(lambda owner: Validator(runtime, owner, lambda: nullcontext(tx)))
    for version in health.versions_in_use(tx):
        name = f"{version.key} v{version.number}"
        name += f' of the owner "{version.owner}"' if version.owner else ""
        report = validator(version.owner).validate(
            version.graph, version.subject_type or None, version.key
        )
        if version.current and report.errors:
            yield Finding(
                "error",
                "definition_broken",
                f"{name} is active, but {_faults(report.errors)}",
                "Give the app what it lacks, or publish a version without it. Is --app set?",
            )
        elif lacks := [each for each in report.errors if _is_a_lack(each.code)]:
            yield Finding(
                "error",
                "live_version_broken",
                f"{name} still has active instances, but {_faults(lacks)}",
                "Give the app what it lacks until they end, or move or cancel them.",
            )
        if version.current and _only_polls(runtime, version):
            yield Finding(
                "note",
                "untracked_condition",
                f"{name} waits for a condition on {version.subject_type}, whose adapter tells"
                " of no change",
                "Call wf.touch after a change, or the wait sees it only at its next poll.",
            )
    yield from _verifiers(runtime, tx)


def _faults(issues: list[Any]) -> str:
    more = f"; and {len(issues) - _SHOWN} more" if len(issues) > _SHOWN else ""
    return "has " + "; ".join(map(str, issues[:_SHOWN])) + more


def _is_a_lack(code: str) -> bool:
    """Other faults, such as a limit that has been lowered since, stop no instance."""
    return code.startswith("unknown_") or code == "adapter_missing"


def _only_polls(runtime: Runtime, version: health.VersionInUse) -> bool:
    return isinstance(runtime.subjects.types.get(version.subject_type), AdaptedSource) and any(
        node["type"] == "wait" and "condition" in config_of(node) for node in version.graph["nodes"]
    )


def _verifiers(runtime: Runtime, tx: Transaction) -> Iterator[Finding]:
    for row in health.verifiers(tx):
        verifier, number = row.verifier, row.number
        if verifier == UNSIGNED:
            yield Finding(
                "warning",
                "webhook_unsigned",
                f"webhook addresses that take deliveries with no signature: {number}",
                "Give them a verifier with `stepwell hooks`.",
            )
        try:
            runtime.feature(Verifiers).check_name(verifier)
        except StepwellError:
            yield Finding(
                "error",
                "verifier_missing",
                f'webhook addresses whose verifier "{verifier}" this app lacks: {number}',
                "Register it, or give them another with `stepwell hooks`.",
            )

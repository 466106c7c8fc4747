"""An approval node's config: its schema, its checks, and the presets that it may name."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ...engine.runtime import Runtime
from ...language.durations import Duration, parse_duration
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import dotted, plain, shown
from ...language.schemas import array, closed, integer, shared, text
from ...language.shapes import Shape
from ...language.validation import NodeCheck

MAX_STAGES = 20

Parties = list[dict[str, Any]]

_RULE = {"enum": ["any", "unanimous", "quorum", "weighted"], "default": "any"}
_COUNTING = {"name": text(100, 0), "rule": _RULE, "quorum": integer(1), "required": integer(1)}
_IDLE = 'needs a "rule", such as "quorum"; under the default, "any", one approval is enough'
_CONTINUE = {"type": "boolean", "default": False}
SCHEMA = closed(
    {
        "approvers": {
            **array({"anyOf": [shared("party"), shared("parties")]}, 1, 50),
            "description": "Parties; with a preset, one list of parties for each stage.",
        },
        "rule": _RULE,
        "quorum": integer(1),
        "stages": array(
            closed({"approvers": shared("parties"), **_COUNTING}, "approvers"), 1, MAX_STAGES
        ),
        "preset": text(100),
        "continue_on_rejection": _CONTINUE,
        "expires_in": shared("duration"),
        "exclude": array(shared("party"), 0, 50),
    }
)
_PRESET = closed(
    {
        "name": text(100),
        "stages": array(closed(_COUNTING), 1, MAX_STAGES),
        "continue_on_rejection": _CONTINUE,
    }
)


class Presets:
    """Pipelines of stages that the application names; a graph supplies their approvers."""

    def __init__(self, runtime: Runtime) -> None:
        self.named: dict[str, dict[str, Any]] = {}

    def register(self, name: str, stages: object, continue_on_rejection: bool) -> None:
        given = {"name": name, "stages": stages, "continue_on_rejection": continue_on_rejection}
        preset = plain(given, "preset", "invalid_approval_preset")
        for fault in Shape(_PRESET).faults(preset):
            message = f"{dotted(fault.place, 'preset')}: {fault.message}"
            raise StepwellError("invalid_approval_preset", message)
        for index, stage in enumerate(preset["stages"]):
            if key := _idle_count(stage):
                raise StepwellError(
                    "invalid_approval_preset", f"preset.stages[{index}]: {key} {_IDLE}"
                )
        if name in self.named:
            message = f"the approval preset {shown(name)} is already registered"
            raise StepwellError("approval_preset_taken", message)
        self.named[name] = preset

    def staged(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """A config of any mode as the staged one that means the same."""
        if "stages" in config:
            return config
        if "preset" not in config:
            stage = {key: config[key] for key in ("approvers", "rule", "quorum") if key in config}
            return {**config, "stages": [stage]}
        name, lists = config["preset"], config["approvers"]
        if name not in self.named:
            message = f"there is no approval preset {shown(name)}{did_you_mean(name, self.named)}"
            raise StepwellError("unknown_approval_preset", message)
        preset = self.named[name]
        if len(lists) != len(preset["stages"]):
            raise StepwellError(
                "invalid_approval_request",
                f"the preset {shown(name)} has {len(preset['stages'])} stages,"
                f" and approvers has lists for {len(lists)}",
            )
        stages = [
            dict(stage, approvers=parties)
            for stage, parties in zip(preset["stages"], lists, strict=True)
        ]
        return {**preset, **config, "stages": stages}


def check_config(config: Mapping[str, Any], check: NodeCheck, presets: Presets) -> None:
    exclude = config.get("exclude", [])
    check.parties(exclude, "exclude")
    check_expiry(config, check)
    if not _has_one_mode(config, check):
        return
    if not config.keys() & {"stages", "preset"} and (key := _idle_count(config)):
        check.invalid(_IDLE, key, keyword="dependentRequired", expected="rule")
    if "stages" in config:
        for index, stage in enumerate(config["stages"]):
            if key := _idle_count(stage):
                check.invalid(
                    _IDLE, "stages", index, key, keyword="dependentRequired", expected="rule"
                )
            check_approvers(stage["approvers"], exclude, check.at("stages", index, "approvers"))
    elif "preset" not in config:
        check_approvers(config["approvers"], exclude, check.at("approvers"))
    else:
        for index, parties in enumerate(config["approvers"]):
            check_approvers(parties, exclude, check.at("approvers", index))
        try:
            presets.staged(config)
        except StepwellError as fault:
            if fault.code == "unknown_approval_preset":
                check.error(fault.code, fault.message, "preset", preset=config["preset"])
            else:
                check.invalid(fault.message, "approvers", keyword="preset")


def check_approvers(parties: Parties, exclude: Parties, check: NodeCheck) -> None:
    check.parties(parties)
    if {_identity(party) for party in parties} <= {_identity(party) for party in exclude}:
        check.error("approvers_excluded", "every one of these approvers is also in exclude")


def check_expiry(config: Mapping[str, Any], check: NodeCheck) -> None:
    if "expires_in" in config and (expiry := check.duration(config["expires_in"], "expires_in")):
        _check_escalations_fire(expiry, check)


def _check_escalations_fire(expiry: Duration, check: NodeCheck) -> None:
    """Warn of the first level that comes after the expiry whenever the visit may start."""
    if expiry.business:
        return
    node = next(each for each in check.graph.document["nodes"] if each["id"] == check.node)
    left = expiry.nominal + _leeway(expiry)
    for number, level in enumerate(node.get("escalations", ()), 1):
        try:
            after = parse_duration(level.get("after") if isinstance(level, dict) else None)
        except StepwellError:  # reported with the escalations
            return
        if not after.business:
            left -= after.nominal - _leeway(after)
        if left < timedelta():
            message = f"the step expires before escalation {number} is due, so that never fires"
            check.warning("escalation_after_expiry", message, "expires_in", level=number)
            return


def _leeway(duration: Duration) -> timedelta:
    """How far it may be from its nominal length, as months, years and clock changes fall."""
    dated = duration.years or duration.months or duration.days
    return timedelta(days=duration.years + 2 * duration.months, hours=1 if dated else 0)


def _idle_count(stage: Mapping[str, Any]) -> str | None:
    """The key that asks for several approvals where the default rule would settle for one."""
    return next(
        (key for key in ("quorum", "required") if stage.get(key, 1) > 1 and "rule" not in stage),
        None,
    )


def _identity(party: Mapping[str, Any]) -> tuple[str, str]:
    kind = party["kind"]
    return kind, str(party.get("id" if kind == "user" else kind))


def _has_one_mode(config: Mapping[str, Any], check: NodeCheck) -> bool:
    if ("stages" in config) == ("approvers" in config) or {"stages", "preset"} <= config.keys():
        message = 'needs exactly one of "approvers", "stages", or "preset" with "approvers"'
        check.invalid(message, keyword="oneOf", expected=["approvers", "stages", "preset"])
        return False
    for key in ("rule", "quorum"):
        if key in config and config.keys() & {"stages", "preset"}:
            message = f"with stages or a preset, each stage has its own {key}"
            check.invalid(message, key, keyword="not")
    for index, entry in enumerate(config.get("approvers", ())):
        if isinstance(entry, list) != ("preset" in config):
            kind = "array" if "preset" in config else "object"
            message = "must be a party; with a preset, and only then, a list of parties for a stage"
            check.invalid(message, "approvers", index, keyword="type", expected=kind)
            return False
    return True

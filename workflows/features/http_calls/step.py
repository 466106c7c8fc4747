"""The `stepwell.http` node."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...language.schemas import map_of, of_type, record
from ...language.validation import NodeCheck
from ...language.values import paths_read
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.results import Described, Effect, Result
from .checks import check_node
from .config import KEY, SCHEMA, statuses_of
from .request import Parts
from .secrets import Secrets


@dataclass(slots=True)
class WouldCall(Effect):
    """Only for a dry run. An effect is performed in a transaction, and a call must not be."""

    details: dict[str, Any]

    def described(self) -> Described:
        url = self.details["url"]
        where = url if isinstance(url, str) else f"the URL in {url['ref']}"
        return Described(f"Sends {self.details['method']} to {where}", self.details)


class Calls:
    """While a test sets `held`, a call fails and nothing is sent."""

    def __init__(self, runtime: Runtime) -> None:
        self.held = False


class HttpStep(StepType):
    key = KEY
    label = "HTTP request"
    description = "Calls a URL, and leaves by the outcome for the reply's status."
    group = "action"
    icon = "globe"
    external = overlaps = True
    all_outcomes = ()
    outcomes_vary = True
    config_schema = SCHEMA
    config_help: Mapping[str, str] = {
        "path": "The value of each {name} in the URL.",
        "outcomes": 'The outcome for a status such as "404", or a class such as "4xx".',
    }
    output_schema = record(
        {"status": of_type("integer"), "headers": map_of(of_type("string")), "body": {}}
    )

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def outcomes(self, config: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(outcome for _, outcome in sorted(statuses_of(config).items())))

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        check_node(config, check, self._runtime.settings.allowed_networks)

    def handle(self, ctx: StepContext) -> Result:
        if ctx.simulating:
            return _would_call(ctx)
        if self._runtime.feature(Calls).held:
            raise StepwellError(
                "http_not_sent",
                f"{ctx.node} would make an HTTP request, and this test sends nothing; write"
                f' harness.fake_step("{KEY}", {{"status": 200, "body": ...}}), or send it with'
                " deliver=True",
            )
        from .calling import call  # only a worker that makes a call loads http.client and ssl

        return call(self._runtime, ctx)


def prepare(attempt: Attempt, ability: str, ctx: StepContext) -> None:
    """A guard. The host may have withdrawn a secret since the graph was published."""
    if ability == KEY and not attempt.simulating:
        attempt.runtime.feature(Secrets).named_in(attempt.node.config, attempt.program.owner)
        ctx.logged_input()  # reading the owner's fields begins a transaction
        attempt.reader.release()


def _would_call(ctx: StepContext) -> WouldCall:
    config, parts = ctx.graph_node.config, Parts(ctx, lambda name: f"SECRET-{name}")
    details = {"method": config.get("method", "GET")}
    try:
        details |= {"url": parts.url(), "headers": parts.headers(), "body": parts.data()}
    except StepwellError:
        if not any(path.startswith("steps.") for path in paths_read(config)):
            raise
        details["url"] = config["url"]  # it may need an output that the dry run does not have
    return WouldCall(details)

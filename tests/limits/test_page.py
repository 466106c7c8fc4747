"""docs/limits.md says what the code does."""

import re
from datetime import timedelta
from importlib import import_module
from inspect import signature
from pathlib import Path

from stepwell.workflows.engine.settings import Settings
from stepwell.workflows.language import schemas
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.steps.branch import Branch
from stepwell.workflows.steps.trigger import Trigger

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
ROWS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in PAGE.splitlines()
    if line.startswith("| ") and not line.startswith("| Limit |")
]
UNITS = {"Ki": 2**10, "Mi": 2**20, "hours": 3600, "days": 86_400, "": 1}

# For each row without a setting, where its numbers come from: a constant (under stepwell.workflows,
# unless it says otherwise), the longest text that a ~pattern takes, or @LITERALS.
SOURCES = {
    "Nesting of stored JSON": ["language.jsondata.MAX_DEPTH"],
    "Digits of a number, also one in text": ["language.jsontext.MAX_DIGITS"],
    "A config with its references resolved, a map's list": [
        "language.jsondata.MAX_WEIGHT",
        "language.jsondata._VALUE_WEIGHT",
    ],
    "An id or a key": ["language.arguments.MAX_LENGTH"],
    "An event's name": ["language.names.MAX_EVENT_KEY"],
    "A failure's message, a reason": ["@printable"],
    "A file or standard input behind `--input` and the like": [
        "stepwell.cli.options.MAX_FILE_BYTES"
    ],
    "A graph's file": ["authoring.definitions.files._SPACIOUS"],
    "YAML with its aliases written out": ["authoring.definitions.files._UNFOLDED"],
    "Nesting of YAML": ["language.jsontext.MAX_NESTING"],
    "Errors in a report": ["language.validation.report.MAX_ERRORS"],
    "A definition's key, name and description": [
        "~language.names.DEFINITION_KEY",
        "language.templates.MAX_TEXTS",
    ],
    "A node's id, an outcome": ["~language.names.NAME", "~language.names.OUTCOME"],
    "A condition": ["language.grammar.MAX_DEPTH", "language.grammar.MAX_CLAUSES"],
    "A backoff": ["language.validation.policies.MAX_BACKOFF"],
    "Actions of an escalation": ["@actions"],
    "A trigger's inputs, a branch's cases, a list of parties": ["@inputs", "@cases", "@parties"],
    "Branches in parallel": ["features.fanout.steps.MAX_BRANCHES"],
    "A map's `concurrency`": ["features.fanout.steps.MAX_CONCURRENCY"],
    "Events of one wait": ["steps.events.MAX_EVENTS"],
    "A wait's `poll`, at least": ["steps.wait.SHORTEST_POLL"],
    "A concurrency or rate, a priority": [
        "language.controls.MAX_LIMIT",
        "language.controls.MAX_PRIORITY",
    ],
    "A rate's window, a debounce": ["language.validation.controls._LONGEST"],
    "A duration": [
        "language.durations._LONGEST",
        "language.durations.MAX_AMOUNT",
        "language.durations.MAX_LENGTH",
    ],
    "Days and shifts that an attempt counts through": ["language.calendars.MAX_SEARCH"],
    "Closed days in a row": ["language.calendars.MAX_CLOSED_DAYS"],
    "A calendar": [
        "features.calendars.rules.MAX_SHIFTS",
        "features.calendars.rules.MAX_EXCEPTIONS",
    ],
    "A cron expression": ["language.cron.MAX_LENGTH"],
    "Slots in a backfill or a preview": ["operations.upkeep.backfill.MAX_SLOTS"],
    "A map's items": ["features.fanout.visits.MAX_ITEMS"],
    "A step type's key and timeout": [
        "steps.host_options.MAX_KEY",
        "steps.host_options.MAX_TIMEOUT",
    ],
    "The code of `ctx.fail`": ["steps.context.MAX_FAILURE_CODE"],
    "A Celery task's name": ["features.task_calls.allowed.MAX_NAME"],
    "An approval's stages": ["features.approvals.config.MAX_STAGES"],
    "People asked by a stage or a form": ["features.approvals.roster.MAX_SEATS"],
    "An approver's weight": ["features.approvals.roster.MAX_WEIGHT"],
    "A comment": ["features.approvals.deciding.MAX_COMMENT"],
    "A notification's recipients": ["features.notifications.sending.MAX_RECIPIENTS"],
    "A notification's data": ["features.notifications.sending.MAX_DATA_BYTES"],
    "A notification's name and template": [
        "features.notifications.templates.MAX_NAME",
        "features.notifications.sandbox.MAX_SOURCE",
    ],
    "A template's work": [
        "features.notifications.sandbox.MAX_ITERATIONS",
        "features.notifications.sandbox.MAX_OUTPUT",
        "features.notifications.sandbox.MAX_VALUE",
    ],
    "A notification's title": ["features.notifications.templates.MAX_TITLE"],
    "A registered schema": [
        "features.lifecycles.forms.MAX_SCHEMA_BYTES",
        "features.lifecycles.forms.MAX_PATHS",
    ],
    "An inline schema": [
        "features.forms.inline.MAX_BYTES",
        "features.forms.inline.MAX_PARTS",
        "features.forms.inline.MAX_DEPTH",
    ],
    "Its patterns": ["features.forms.inline.MAX_PATTERNS", "features.forms.patterns.MAX_SIZE"],
    "A `pattern` or `description` in it": ["features.forms.inline.MAX_QUOTED"],
    "Checking data against it": [
        "features.forms.inline.MAX_SECONDS",
        "features.forms.patterns.MAX_TEXT",
    ],
    "Faults found against any schema": ["language.shapes.MAX_FAULTS"],
    "A URL": ["features.webhooks_out.guard.MAX_URL_LENGTH"],
    "Redirects": ["features.webhooks_out.transport.MAX_REDIRECTS"],
    "A reply's headers": ["features.webhooks_out.transport.MAX_HEAD_BYTES"],
    "A call's `timeout`": ["features.http_calls.config.MAX_TIMEOUT"],
    "A call's secret": [
        "features.http_calls.secrets.SHORTEST",
        "features.http_calls.secrets.LONGEST",
    ],
    "A `Retry-After`": ["features.webhooks_out.retries.LONGEST_RETRY_AFTER"],
    "Its logged reply": ["features.webhooks_out.sending.REPLY_BYTES"],
    "An endpoint's events": [
        "features.webhooks_out.arguments.MAX_SUBSCRIPTIONS",
        "features.webhooks_out.step.MAX_EVENT_LENGTH",
    ],
    "Overlap of two secrets": ["features.delivery.secrets.MAX_OVERLAP"],
    "An incoming webhook's secret": ["features.webhooks_in.verifiers._MAX_SECRET"],
    "Records tested one by one for its subject": ["features.webhooks_in.subjects.MAX_TESTED"],
    "A page in Python, and of a map's results": [
        "stepwell.api.arguments.MAX_PAGE",
        "stepwell.api.results.MAX_RESULTS",
    ],
    "Ids in a filter, and in `mark_read`": [
        "stepwell.api.filters.MAX_IDS",
        "stepwell.api.notifications.MAX_IDS",
    ],
    "An overview": ["stepwell.api.overview._LONGEST", "stepwell.api.overview.MAX_BUCKETS"],
    "A token's life": ["stepwell.api.tokens._LONGEST"],
    "A dry run, or an exploration in all": [
        "authoring.dry_runs.effort.MAX_SECONDS",
        "authoring.dry_runs.effort.MAX_BYTES",
    ],
    "An exploration's paths": ["authoring.dry_runs.explore.MAX_WALKS"],
    "Definitions in metrics, and codes for each": [
        "operations.observability.counting.MOST_DEFINITIONS",
        "operations.observability.counting.MOST_CODES",
    ],
    "Its nesting": ["stepwell.web.access.nesting.MAX_NESTING"],
    "The body of a sign-in, and of an approval link's form": [
        "stepwell.web.access.guard._ANONYMOUS_BYTES",
        "stepwell.web.approval_page.MAX_BODY",
    ],
    "A page": ["stepwell.web.api.paging.MAX_LIMIT"],
    "Starts in one request": ["stepwell.web.api.starts.MAX_STARTS"],
    "Waiting for an instance": ["stepwell.web.api.instances.MAX_WAIT"],
    "Pending requests counted, and people named": [
        "stepwell.web.api.inbox.counts.MAX_COUNTED",
        "stepwell.web.api.inbox.context.MAX_NAMES",
    ],
    "A field shown to an approver": ["stepwell.web.words.MAX_VALUE"],
}
LITERALS = {
    "printable": signature(printable).parameters["limit"].default,
    "actions": schemas.escalation_schema({})["properties"]["actions"]["maxItems"],
    "inputs": Trigger.config_schema["properties"]["inputs"]["maxItems"],
    "cases": Branch.config_schema["properties"]["cases"]["maxItems"],
    "parties": schemas.shared_definitions()["parties"]["maxItems"],
}
UNNOTICED = {"language.correlation.MAX_PATH"}  # past it, a wait is only found more slowly


def numbers_in(cell):
    found = re.findall(r"(\d[\d,]*\d|\d)(?: (Ki|Mi|hours|days))?", cell)
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in found]


def numbers_at(source):
    if source[0] == "@":
        return [LITERALS[source[1:]]]
    module, _, name = source.removeprefix("~").rpartition(".")
    package = "" if module.startswith("stepwell.") else "stepwell.workflows."
    value = getattr(import_module(package + module), name)
    if source[0] == "~":
        return [max(n for n in range(1000) if re.fullmatch(value, "a" * n))]
    if isinstance(value, timedelta):
        return [value.total_seconds()]
    return list(value.values()) if isinstance(value, dict) else [value]


def test_every_value_is_the_codes():
    assert [label for label, _, setting, _ in ROWS if not setting] == list(SOURCES)
    for label, value, setting, _ in ROWS:
        if setting:
            expected = [Settings.model_fields[setting.strip("`").lower()].default]
        else:
            expected = [number for source in SOURCES[label] for number in numbers_at(source)]
        assert numbers_in(value) == expected, label


def test_every_maximum_in_the_code_is_on_the_page():
    listed = {source for sources in SOURCES.values() for source in sources} | UNNOTICED
    for folder, prefix in (("workflows", ""), ("src/stepwell", "stepwell.")):
        for file in (ROOT / folder).rglob("*.py"):
            module = ".".join(file.relative_to(ROOT / folder).with_suffix("").parts)
            for name in re.findall(r"^(?:\w+, )?(MAX_\w+) = ", file.read_text("utf-8"), re.M):
                assert f"{prefix}{module}.{name}" in listed


def test_every_code_is_one_that_the_source_gives():
    files = [*(ROOT / "workflows").rglob("*.py"), *(ROOT / "src/stepwell").rglob("*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    source += (
        'too_many_approvers" too_many_assignees" invalid_json" invalid_yaml"'  # from f-strings
    )
    named = {code for *_, past in ROWS for code in re.findall(r"`(?:\w+:)?(\w+_\w+)`", past)}
    assert len(named) > 30
    assert {code for code in named if f'{code}"' not in source} == set()

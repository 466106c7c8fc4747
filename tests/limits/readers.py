"""What each reader must do with any bytes: refuse them in its own words, or read them rightly.

`READERS` pairs each check with samples to mutate, for Hypothesis or a coverage-guided fuzzer.
"""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from starlette.datastructures import Headers

from stepwell.workflows.authoring.definitions.files import Document, report_of
from stepwell.workflows.features.webhooks_in import signatures
from stepwell.workflows.features.webhooks_in.deliveries import Delivery, read_payload
from stepwell.workflows.language import yamltext
from stepwell.workflows.language.conditions import holds
from stepwell.workflows.language.cron import parse_cron
from stepwell.workflows.language.durations import parse_duration
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import encode, parse, plain
from stepwell.workflows.language.schedule import Schedule
from stepwell.workflows.language.templates import is_bare_graph, read_template
from tests.language.support import LIMITS, NOW, ORDER, clause, graph_of, scope_of
from tests.language.test_fuzz import APP, DAYS, ODD, SEEDS, WHEN, check
from tests.support.graphs import template
from tests.webhooks_in import senders

ZONES = [ZoneInfo(name) for name in ("UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia")]
BEFORE_A_GAP = datetime(2027, 3, 27, 23, 30, tzinfo=UTC)
DATA = {"x": [1, {"a": "2030-01-31"}], "payload": {"id": "7"}}
SIGNED_BODY = b'{"id": 1}'


def text_of(data):
    return data.decode(errors="replace")


def one_of(choices, data):
    return choices[sum(data) % len(choices)]


def graph_file(name, data):
    file = Document(Path(name), LIMITS, data)
    try:
        value = file.value
    except StepwellError as refusal:
        encode(refusal.message)
        assert refusal.details["line"] >= 1  # noqa: PT017
        return
    try:
        graph = value if is_bare_graph(value) else read_template(value).graph
    except StepwellError as refusal:
        report = report_of(refusal)
    else:
        report = APP.validate(graph, key="me")
        if report.valid:
            check(graph, [one_of(ODD, data)])
            assert yamltext.parse(yamltext.dump(graph).encode(), "", 10**6) == graph
    assert all(issue.line >= 1 for issue in file.located(report).issues)


def path(data):
    written = text_of(data)
    document = graph_of("shop.charge", {"value": {"ref": written}})
    APP.validate(document)
    scope = scope_of(trigger=DATA, input=DATA, outputs={"start": DATA}, subject={"code": "a"})
    assert scope.resolve([{"ref": written}]) == [scope.read(written)]
    scope.with_event(DATA).read(written)


def condition(data):
    try:
        when = parse(data, "")
    except StepwellError:
        return
    if APP.validate(graph_of("condition", {"when": when}, ["true", "false"])).valid:
        value = one_of(ODD, data)
        scope = scope_of(trigger={"x": value}, subject=dict.fromkeys(ORDER, value))
        with suppress(StepwellError):
            assert holds({"not": when}, scope) is not holds(when, scope)


def duration(data):
    try:
        counted = parse_duration(parse(data, "") if data[:1] == b"{" else text_of(data))
        reached = counted.after(BEFORE_A_GAP, one_of(ZONES, data), "weekdays")
    except StepwellError:
        return
    span, zero = reached - BEFORE_A_GAP, timedelta()
    assert (span > zero, span < zero) == (counted.nominal > zero, counted.nominal < zero)
    if not counted.business:
        assert abs(span - counted.nominal) <= abs(counted.nominal) / 10 + timedelta(days=1)


def cron(data):
    try:
        read = parse_cron(text_of(data))
    except StepwellError as refusal:
        assert refusal.code == "invalid_cron"  # noqa: PT017
        return
    schedule = Schedule(read, one_of(ZONES, data))
    slot = schedule.after(BEFORE_A_GAP)
    assert schedule.latest(slot - timedelta(seconds=1)) <= BEFORE_A_GAP < slot
    assert schedule.latest(slot) == slot
    assert Schedule(read, ZONES[0]).after(NOW) == first_match(read.expression)


def first_match(expression):
    """By trying one day after another, without croniter."""
    minutes, hours, days, months, weekdays = (
        None if field == "*" else set(map(int, field.split(","))) for field in expression.split()
    )
    day = NOW.replace(hour=0, minute=0)
    while True:
        either = day.day in (days or ()) or day.isoweekday() % 7 in (weekdays or ())
        if (either or not (days or weekdays)) and day.month in (months or range(13)):
            for hour in sorted(hours or range(24)):
                for minute in sorted(minutes or range(60)):
                    if (slot := day.replace(hour=hour, minute=minute)) > NOW:
                        return slot
        day += timedelta(days=1)


def webhook_body(data):
    try:
        payload = read_payload(SimpleNamespace(settings=LIMITS), data)
    except StepwellError as refusal:
        encode(refusal.message)
        assert refusal.code in ("invalid_payload", "payload_too_large")  # noqa: PT017
        return
    assert json.loads(encode(payload)) == plain(payload, "", "") == payload
    assert payload.keys() == json.loads(data).keys()


def signature(data):
    """Lines of `name: value`, and after an empty one the body. None is signed with this secret."""
    head, _, body = data.partition(b"\n\n")
    lines = (line.partition(b": ") for line in head.split(b"\n"))
    headers = Headers(raw=[(name.lower(), value) for name, _, value in lines])
    for verify in (signatures.standard, signatures.github, signatures.stripe):
        try:
            verify(Delivery(headers, body, ("whsec_" + "b3RoZXJz" * 4,)), 10**12)
        except StepwellError as refusal:
            assert refusal.code == "invalid_signature"  # noqa: PT017
        else:
            raise AssertionError(f"{verify.__name__} took a forgery")


def _request(headers):
    head = "\n".join(f"{name}: {value}" for name, value in headers.items())
    return f"{head}\n\n{SIGNED_BODY.decode()}"


_TEMPLATES = [template("me", seed, "order") for seed in SEEDS]
READERS = {
    "json": (partial(graph_file, "a.json"), [json.dumps(each, indent=0) for each in _TEMPLATES]),
    "yaml": (
        partial(graph_file, "a.yaml"),
        [*map(yamltext.dump, _TEMPLATES), "a: &a {b: !!str 1}\nnodes:\n- <<: *a\n  c: |\n   d"],
    ),
    "path": (path, ["trigger.x.1.a", "steps.start.output.x.0", "subject.code", "input.x", "now"]),
    "condition": (
        condition,
        [json.dumps(each) for each in (WHEN, *WHEN["all"], clause("trigger.x", "gte", "1.5"))],
    ),
    "duration": (duration, ["P1Y2M3W4DT5H6M7S", "-PT36H", "P1M", json.dumps(DAYS)]),
    "cron": (cron, ["*/5 2-4 * * mon-fri", "30 2 29 2 *", "0 0 1,31 jan-jun/2 7", "@weekly"]),
    "body": (webhook_body, ['{"a": [1.10, -2e-7, "\\ud83d\\ude00", null], "b": {"c": true}}']),
    "signature": (
        signature,
        [
            _request(senders.standard(senders.SECRET, "d1", SIGNED_BODY)),
            _request(senders.github("secret", "d1", SIGNED_BODY)),
            _request(senders.stripe("secret", SIGNED_BODY)),
        ],
    ),
}

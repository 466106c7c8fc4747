"""The calls and commands, by what grows. Each entry prepares the arguments of one use, untimed.

A list is positional arguments, a dict is keywords, and anything else is the only argument.
"""

from collections.abc import Callable
from datetime import timedelta

from . import graphs
from .graphs import FAIL, Json
from .world import HOURS, MONDAY, World

Table = dict[str, dict[str, Callable[[World], object]]]

NODES, STEPS, BYTES = "20 or 200 nodes", "20 or 200 steps", "20 or 200 KB"
MANY, PEOPLE, DAYS, NOTHING = "10 or 100", "10 or 100 people", "10 or 100 days", "nothing"

# These only note something in memory.
REGISTRATIONS = """
    allow_step allow_task approval_preset approval_weight authenticate authorize calendar channel
    chat_channel email_channel form lifecycle notification on owner owner_context roles roles_of
    secret step subject users verifier webhook webhook_events metrics_collector
""".split()  # noqa: SIM905
# These run until they are stopped, or tell a story at a reader's pace.
SERVICES = ["beat", "demo", "dev", "flower", "serve", "worker"]

_USER = {"user": "user0"}
_HOURLY = graphs.template("any", trigger=graphs.HOURLY)["graph"]

PYTHON: Table = {
    NODES: {
        "validate": lambda w: [w.template["graph"]],
        "dry_run": lambda w: w.key,
        "explore": lambda w: w.key,
        "draw": lambda w: w.key,
        "definitions.check": lambda w: [w.template],
        "definitions.sync": lambda w: {"source": w.unsaved(), "publish": True},
        "definitions.create": lambda w: {"key": w.name(), "graph": w.template["graph"]},
        "definitions.save_draft": lambda w: [w.publish(), w.template["graph"]],
        "definitions.discard_draft": World.draft,
        "definitions.publish": World.draft,
        "definitions.rollback": lambda w: [w.revised(w.definition()), 1],
        "definitions.import_": lambda w: [w.unsaved()],
        "definitions.flags": World.flagged,
        "definitions.resolve": World.flagged,
        "definitions.fork": lambda w: {"key": w.key, "owner": w.name()},
        "definitions.list_shared": lambda w: {"owner": w.name()},
        "definitions.get_shared": lambda w: {"key": w.key, "owner": w.name()},
        "definitions.overlay": lambda w: w.wf.instances.get(w.instance).definition,
        "definitions.diff": lambda w: [w.key, 1, 2],
        "definitions.activate": lambda w: w.definition("retire"),
        "definitions.restore": lambda w: w.definition("delete"),
        "definitions.resume": lambda w: w.definition("pause"),
        **{f"definitions.{name}": World.definition for name in ("retire", "delete", "pause")},
        **{
            f"definitions.{name}": lambda w: w.key
            for name in ("get", "version", "versions", "export")
        },
    },
    BYTES: {
        "start": lambda w: {"definition": w.key, "input": w.data},
        "emit": lambda w: ["other", w.data],
        "signal": lambda w: [w.instance, "other", w.data],
        "touch": World.order,
        "subjects.put": lambda w: ["order", w.name(), w.data],
        "subjects.get": lambda w: [*w.order()],
        "subjects.delete": lambda w: [*w.order()],
        "owners.put": lambda w: [w.name(), {"notes": w.data["lines"]}],
        "owners.resume": lambda w: w.owner(paused=True),
        **{f"owners.{name}": World.owner for name in ("get", "pause", "is_paused")},
        **{f"refused.{name}": World.refusal for name in ("resend", "discard")},
    },
    STEPS: {
        "instances.get": lambda w: w.instance,
        "instances.graph": lambda w: w.instance,
        "instances.wait": World.ended,
        "instances.retry": World.failed,
        "instances.resume": World.paused,
        "instances.move": World.outdated,
        **{f"instances.{name}": World.waiting for name in ("cancel", "pause", "skip")},
    },
    MANY: {
        "start_many": lambda w: [[{"definition": "empty"}] * w.n],
        "emit (that resumes)": lambda w: {"event": "never", "owner": w.crowd()["owner"]},
        "instances.list": lambda w: w.filled,
        "instances.count": lambda w: w.filled,
        "instances.results": lambda w: w.mapped,
        "instances.bulk.cancel": World.crowd,
        "instances.bulk.pause": World.crowd,
        "instances.bulk.resume": lambda w: w.crowd(then="pause"),
        "instances.bulk.retry": lambda w: w.crowd(FAIL),
        "instances.bulk.skip": lambda w: w.crowd() | {"node": "n1"},
        "instances.bulk.move": lambda w: w.crowd(then="revise"),
        **{
            f"{name}.list": lambda w: w.full(limit=w.n)
            for name in ("audit", "endpoints", "refused")
        },
        **{f"{name}.list": World.full for name in ("definitions", "calendars")},
        **{f"{name}.pending": lambda w: w.full(**_USER) for name in ("approvals", "forms")},
        **dict.fromkeys(("doctor", "metrics", "overview", "sweep"), World.full),
        "endpoints.deliveries": lambda w: w.delivery and {"limit": w.n},
        "notifications.inbox": lambda w: w.inbox,
        "notifications.unread_count": lambda w: w.inbox,
        "notifications.deliveries": lambda w: w.inbox,
        "notifications.mark_read": World.unread,
        "notifications.mark_all_read": lambda w: _USER | {"owner": w.told()},
        "schedules.preview": lambda w: {"key": w.backfilled, "count": w.n},
        "schedules.preview_graph": lambda w: {"graph": _HOURLY, "count": w.n},
        "schedules.backfill": lambda w: [w.schedule(), *w.period],
        "definitions.slots": lambda w: w.backfilled,
        "export_data": lambda w: {"owner": w.filled["owner"]},
        "erase": lambda w: {"owner": w.crowd()["owner"]},
        "prune": World.prunable,
        "encrypt_secrets": World.full,
    },
    PEOPLE: {
        "approvals.get": World.approval,
        "approvals.shown": World.approval,
        "approvals.cancel": World.approval,
        "approvals.of_instance": lambda w: w.run(graphs.approval(w.n)),
        "approvals.check": lambda w: _ballot(w, **_USER),
        "approvals.decide": lambda w: _ballot(w, **_USER, decision="approve"),
        "approvals.delegate": lambda w: _ballot(w, **_USER, to="ada"),
        "approvals.reassign": lambda w: _ballot(w, to=[f"other{k}" for k in range(w.n)]),
        "forms.get": World.form,
        "forms.shown": World.form,
        "forms.of_instance": lambda w: w.run(graphs.form(w.n)),
        "forms.check": lambda w: _USER | {"form_id": w.form()},
        "forms.submit": lambda w: _USER | {"form_id": w.form(), "data": {"kg": 2}},
    },
    DAYS: {
        "calendars.put": lambda w: {"name": w.name(), "hours": HOURS, "exceptions": w.holidays},
        "calendars.add": lambda w: [w.calendar(), MONDAY, timedelta(hours=8 * w.n)],
        **{f"calendars.{name}": World.calendar for name in ("get", "delete")},
    },
    NOTHING: {
        "endpoints.create": lambda w: {"name": w.name(), "url": w.endpoint_url, "events": ["a"]},
        "endpoints.update": lambda w: {"name": w.endpoint(), "enabled": False},
        **{f"endpoints.{name}": World.endpoint for name in ("get", "rotate", "delete")},
        **{f"endpoints.{name}": lambda w: w.delivery for name in ("delivery", "resend")},
        "notifications.resend": World.notice,
        "hooks.configure": lambda w: {"key": w.hooked, "verify": "standard"},
        **{
            f"hooks.{name}": lambda w: w.hooked
            for name in ("get", "rotate_secret", "rotate_address")
        },
        "tokens.create": lambda w: ["ada", "viewer"],
        "tokens.link": lambda w: {"user": "ada", "role": "viewer", "url": "http://localhost"},
        "tokens.list": lambda w: {"owner": w.wf.tokens.create("ada", "viewer", w.name()).owner},
        "tokens.confirm": lambda w: w.wf.tokens.create("ci", "viewer").id,
        "tokens.revoke": lambda w: w.wf.tokens.create("ada", "viewer").id,
        "for_owner": World.name,
        "catalogue.choices": lambda w: [],
        **{
            f"schema.{name}": lambda w: []
            for name in ("graph", "template", "definitions", "editor")
        },
        **{
            name: lambda w: []
            for name in ("catalogue.export", "outbox.failing", "migrate", "asgi", "close")
        },
        "withdraw_links": lambda w: [],
    },
}

_AS_USER = ["--user", "user0"]

CLI: Table = {
    NODES: {
        "validate": lambda w: w.file(w.template),
        "sync": lambda w: [w.file(w.unsaved()), "--publish"],
        "import": lambda w: w.file(w.unsaved()),
        "publish": World.draft,
        "rollback": lambda w: [w.revised(w.definition()), 1],
        "flags": World.flagged,
        "resolve": lambda w: [w.flagged(), "--all"],
        "fork": lambda w: [w.key, "--owner", w.name()],
        "diff": lambda w: [w.key, 1, 2],
        "overlay": lambda w: w.wf.instances.get(w.instance).definition,
        "activate": lambda w: w.definition("retire"),
        "restore": lambda w: w.definition("delete"),
        **dict.fromkeys(("retire", "delete"), World.definition),
        **dict.fromkeys(("versions", "export", "graph", "dry-run"), lambda w: w.key),
    },
    BYTES: {
        "start": lambda w: [w.key, "--input", f"@{w.file(w.data)}"],
        "emit": lambda w: ["other", "--payload", f"@{w.file(w.data)}"],
        "signal": lambda w: [w.instance, "other", "--payload", f"@{w.file(w.data)}"],
        **dict.fromkeys(("refused resend", "refused discard"), World.refusal),
    },
    STEPS: {
        "show": lambda w: w.instance,
        "retry": World.failed,
        "resume": World.paused,
        "move": World.outdated,
        **dict.fromkeys(("cancel", "pause", "skip"), World.waiting),
    },
    MANY: {
        "list": lambda w: w.filled | {"limit": w.n},
        "results": lambda w: [w.mapped, "n1"],
        "bulk": lambda w: ["pause", "--yes", "--owner", w.crowd()["owner"]],
        **dict.fromkeys(("definitions", "doctor", "metrics", "encrypt-secrets"), World.full),
        **dict.fromkeys(("audit", "endpoints list", "refused list"), lambda w: w.full(limit=w.n)),
        **dict.fromkeys(("approvals list", "forms list"), lambda w: w.full(**_USER, limit=w.n)),
        "endpoints deliveries": lambda w: w.delivery and ["erp", "--limit", w.n],
        "schedules preview": lambda w: [w.backfilled, "--count", w.n],
        "schedules history": lambda w: [w.backfilled, "--limit", w.n],
        "schedules backfill": lambda w: [w.schedule(), "--since", MONDAY, "--until", w.period[1]],
        "export-data": lambda w: {"owner": w.filled["owner"]},
        "erase": lambda w: ["--yes", "--owner", w.crowd()["owner"]],
        "prune": lambda w: ["--older-than", f"{w.prunable().days}d"],
    },
    PEOPLE: {
        "approvals approve": lambda w: [w.approval(), *_AS_USER],
        "approvals reject": lambda w: [w.approval(), *_AS_USER],
        "approvals reassign": lambda w: [w.approval(), "--to", "ada"],
        "forms show": World.form,
        "forms submit": lambda w: [w.form(), *_AS_USER, "--data", '{"kg": 2}'],
    },
    NOTHING: {
        "endpoints create": lambda w: [w.name(), w.endpoint_url, "--event", "a"],
        "endpoints update": lambda w: [w.endpoint(), "--event", "a"],
        **dict.fromkeys(("endpoints rotate", "endpoints delete"), World.endpoint),
        **dict.fromkeys(("endpoints show", "endpoints resend"), lambda w: w.delivery),
        **{
            f"hooks {name}": lambda w: w.hooked
            for name in ("show", "rotate-secret", "rotate-address")
        },
        "tokens create": lambda w: ["ada", "--role", "viewer"],
        "tokens link": lambda w: ["ada", "--role", "viewer", "--url", "http://localhost"],
        "tokens list": lambda w: {"owner": w.wf.tokens.create("ada", "viewer", w.name()).owner},
        "tokens confirm": lambda w: w.wf.tokens.create("ci", "viewer").id,
        "tokens revoke": lambda w: w.wf.tokens.create("ada", "viewer").id,
        "build": lambda w: "benchmarks.operations.app:flow",
        "init": lambda w: w.file(None).removesuffix(".json"),
        **{name: lambda w: [] for name in ("schema", "migrate", "withdraw-links")},
    },
}

# Also timed as processes of their own. The others pay as much on top of their work.
PROCESSES = ("validate", "start")


def _ballot(w: World, **arguments: object) -> Json:
    return {"approval_id": w.approval(), **arguments}

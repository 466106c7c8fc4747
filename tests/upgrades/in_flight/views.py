"""All that the Python interface shows of the stored data."""

import json
from dataclasses import is_dataclass
from decimal import Decimal
from fractions import Fraction

import msgspec

PEOPLE = ("ada", "bob", "cy", "dee", "fay", "gus", "hal", "ivy")


def views(wf):
    runs = [each.id for each in wf.instances.list(limit=1000)]
    keys = [each.key for each in wf.definitions.list()]
    seen = {
        "definitions": {key: wf.definitions.get(key) for key in keys},
        "versions": {key: wf.definitions.versions(key) for key in keys},
        "slots": wf.definitions.slots("daily"),
        "instances": {run: wf.instances.get(run) for run in runs},
        "approvals": {run: wf.approvals.of_instance(run) for run in runs},
        "forms": {run: wf.forms.of_instance(run) for run in runs},
        "results": wf.instances.results(wf.instances.list(definition="map")[0].id),
        "inboxes": {user: wf.notifications.inbox(user=user) for user in PEOPLE},
        "notifications": wf.notifications.deliveries(),
        "endpoints": wf.endpoints.list(owner="acme"),
        "webhooks": [
            wf.endpoints.delivery(each.id) for each in wf.endpoints.deliveries(owner="acme")
        ],
        "hook": wf.hooks.get("hooked"),
        "tokens": wf.tokens.list(),
        "calendars": wf.calendars.list(),
        "records": [wf.subjects.get("order", n) for n in (1, 2)],
        "audit": wf.audit.list(limit=1000),
        "refused": wf.refused.list(),
        "outbox": wf.outbox.failing(),
    }
    return _plain(seen)


def _plain(value):
    """As JSON, with properties too, since an instance's steps are one."""
    if isinstance(value, Decimal):  # by its value, whatever its scale
        return f"Decimal {Fraction(value)}"
    if is_dataclass(value):
        value = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if not callable(each)}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return json.loads(msgspec.json.encode(value, enc_hook=str))


def differences(before, after, place=""):
    """Where today's view has lost or changed something. It may have more, and other words."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() - {"summary"}:
            yield from differences(before[key], after.get(key, "(missing)"), f"{place}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for n, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{place}[{n}]")
    elif (type(before), before) != (type(after), after):
        yield f"{place} was {before!r}, and is {after!r}"

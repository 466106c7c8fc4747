"""A node of every built-in type, in spellings that an editor might be tempted to tidy."""

CLERKS = [{"kind": "role", "role": "clerks"}]
TOTAL = {"ref": "input.total"}
LARGE = {"field": "input.total", "op": "gt", "value": "100.50"}
INPUTS = [
    {"name": "total", "type": "decimal", "required": True},
    {"name": "size", "type": "enum", "options": ["small", "large"]},
]
RULES = [
    {"field": "input.total", "op": "between", "value": [1.0, 10**30]},
    {"not": {"field": "input.size", "op": "in", "value": ["small"]}},
    {"any": [{"field": "now", "op": "before", "value": {"relative": "P1DT6H"}}]},
]
QUESTIONS = {"kg": {"type": "number", "minimum": 0}, "carrier": {"enum": ["post", "courier"]}}

CONFIGS = {
    "trigger": {"trigger": "manual", "inputs": INPUTS},
    "condition": {"when": {"all": RULES}},
    "branch": {"cases": [{"outcome": "large", "when": LARGE}], "default": "other"},
    "loop": {"max": 3},
    "delay": {"for": {"unit": "business_days", "amount": 2}},
    "wait": {"event": "order.paid", "match": "subject", "timeout": "P1DT6H"},
    "set_field": {"field": "subject.total", "value": TOTAL},
    "start_workflow": {"definition": "remind", "input": [], "subject": None},
    "transition": {"transition": "ship"},
    "stepwell.events": {"events": ["order.paid", {"event": "order.packed"}]},
    "stepwell.emit": {"event": "custom.done", "payload": {"total": TOTAL, "tags": ["a"]}},
    "notify": {"notification": "approval.requested", "recipients": [{"kind": "user", "id": 12}]},
    "approval": {"approvers": CLERKS, "exclude": [{"kind": "triggered_by"}], "expires_in": "P5D"},
    "webhook": {"endpoint": None, "event": "order.shipped", "unheard_of": {"kept": True}},
    "stepwell.map": {"definition": "weigh", "items": {"ref": "steps.loop.output.iteration"}},
    "stepwell.parallel": {"branches": {"small": {"definition": "weigh", "input": {"item": "pen"}}}},
    "stepwell.http": {
        "method": "POST",
        "url": "https://example.com/orders",
        "headers": {"Authorization": {"secret": "payments", "prefix": "Bearer "}},
        "body": {"total": TOTAL},
        "timeout": "PT10S",
        "outcomes": {"404": "missing", "200": "found"},
    },
    "stepwell.task": {"task": "shop.quote", "args": [1, None]},
    "stepwell.form": {"assignees": CLERKS, "schema": {"properties": QUESTIONS, "required": ["kg"]}},
    "end": [],
}

"""Every route under /api: its least role and, if it names something, a request that succeeds.

A request is made by a function of a `Tenant`. It gives the values of the path's parameters, in
order, and then the body if there is one.
"""

from tests.support.graphs import chain

HOURS = {"hours": {"mon": ["08:00-17:00"]}, "timezone": "UTC"}
MONDAY, TUESDAY = "2027-01-04T00:00:00Z", "2027-01-05T00:00:00Z"


def each(routes, request):
    return dict.fromkeys((line.strip() for line in routes.split(",")), request)


def under(prefix, names, request):
    return {f"{prefix}/{name}": request for name in names.split()}


VIEWER = {
    **under("GET ", "me instances instances/count definitions catalogue catalogue/choices", None),
    **under("GET ", "calendars overview audit", None),
    **under("GET /schemas", "graph template definitions editor", None),
    **under("POST ", "templates/check templates/parse outcomes", None),
    **under("POST /graphs", "validate draw schedule", None),
    "GET /instances/{}": lambda t: [t.waiting()],
    "GET /pictures/{}": lambda t: [t.waiting()],
    **under("GET /instances/{}", "wait children results", lambda t: [t.mapped()]),
    "GET /instances/{}/approvals": lambda t: [t.approval().instance_id],
    "GET /instances/{}/forms": lambda t: [t.form().instance_id],
    "GET /approvals/{}": lambda t: [t.approval().id],
    "GET /forms/{}": lambda t: [t.form().id],
    "GET /shared-definitions": None,
    "GET /shared-definitions/{}": lambda t: [t.shared()],
    "GET /definitions/{}": lambda t: [t.published()],
    **under(
        "GET /definitions/{}",
        "versions flags diff overlay export export.yaml",
        lambda t: [t.drafted()],
    ),
    **under("GET /definitions/{}", "schedule slots", lambda t: [t.scheduled()]),
    "GET /definitions/{}/versions/{}": lambda t: [t.published(), 1],
    "POST /definitions/{}/diff": lambda t: [t.published(), {"graph": chain()}],
    "GET /calendars/{}": lambda t: [t.calendar()],
    "POST /calendars/{}/add": lambda t: [
        t.calendar(),
        {"start": MONDAY, "duration": {"amount": 1, "unit": "business_days"}},
    ],
    "GET /subjects/{}/{}": lambda t: t.subject(),
    **each("GET /owners/{}, GET /paused-owners/{}", lambda t: [t.record()]),
}
APPROVER = {
    **under("GET ", "inbox/counts approvals forms notifications", None),
    **under("POST /notifications", "read read-all", None),
    "POST /approvals/{}/decide": lambda t: [
        t.approval().id,
        {"decision": "approve", "stage_number": 1},
    ],
    "POST /approvals/{}/delegate": lambda t: [t.approval().id, {"to": "bob", "stage_number": 1}],
    "POST /forms/{}/submit": lambda t: [t.form().id, {"data": {}}],
}
AUTHOR = {
    **under("POST ", "definitions templates/import templates/sync", None),
    "POST /instances": lambda t: [{"definition": t.published()}],
    "POST /bulk/start": lambda t: [{"starts": [{"definition": t.published()}]}],
    "POST /events": lambda t: [{"event": "noted", "subject": t.subject()}],
    "POST /instances/{}/signals": lambda t: [t.waiting(), {"event": "paid"}],
    **under("POST /graphs", "dry-run explore", lambda t: [{"definition": t.published()}]),
    "DELETE /definitions/{}": lambda t: [t.published("retire")],
    "PUT /definitions/{}/draft": lambda t: [
        key := t.drafted(),
        {"graph": chain(), "expected_checksum": t.wf.definitions.version(key, "draft").checksum},
    ],
    **each("DELETE /definitions/{}/draft, POST /definitions/{}/publish", lambda t: [t.drafted()]),
    "POST /definitions/{}/rollback": lambda t: [t.drafted("publish")],
    "POST /definitions/{}/retire": lambda t: [t.published()],
    "POST /definitions/{}/activate": lambda t: [t.published("retire")],
    "POST /definitions/{}/restore": lambda t: [t.published("retire", "delete")],
    "POST /definitions/{}/fork": lambda t: [t.shared()],
    "POST /definitions/{}/flags/resolve": lambda t: [t.flagged()],
    "POST /subjects/{}/{}/touch": lambda t: t.subject(),
}
OPERATOR = {
    **under("POST /bulk", "cancel retry pause resume skip move", None),
    **under("GET ", "notifications/deliveries refused outbox/failing doctor export tokens", None),
    **under("GET ", "endpoints webhook-deliveries", None),
    "POST /endpoints": None,
    "POST /prune": lambda t: [{"older_than_days": 30, "dry": True}],
    "POST /erase": lambda t: [{"owner": "initech", "dry": True}],
    **under("POST /instances/{}", "cancel pause resume move", lambda t: [t.waiting()]),
    **under("POST /instances/{}", "retry skip", lambda t: [t.failed()]),
    **under("POST /definitions/{}", "pause resume", lambda t: [t.published()]),
    "POST /definitions/{}/backfill": lambda t: [
        t.scheduled(),
        {"since": MONDAY, "until": TUESDAY, "dry": True},
    ],
    "POST /approvals/{}/reassign": lambda t: [t.approval().id, {"to": ["bob"]}],
    "POST /approvals/{}/cancel": lambda t: [t.approval().id],
    "POST /notifications/deliveries/{}/resend": lambda t: [t.message()],
    "PUT /calendars/{}": lambda t: [t.calendar(), HOURS],
    "DELETE /calendars/{}": lambda t: [t.calendar()],
    "PATCH /subjects/{}/{}": lambda t: [*t.subject(), {"fields": {}}],
    "DELETE /subjects/{}/{}": lambda t: t.subject(),
    "PATCH /owners/{}": lambda t: ["initech", {"fields": {}}],
    **under("POST /owners/{}", "pause resume", lambda t: ["initech"]),
    **each("POST /refused/{}/resend, DELETE /refused/{}", lambda t: [t.refusal()]),
    "DELETE /tokens/{}": lambda t: [t.wf.tokens.create("bob", "viewer").id],
    **each(
        "GET /endpoints/{}, DELETE /endpoints/{}, POST /endpoints/{}/rotate",
        lambda t: [t.endpoint()],
    ),
    "PATCH /endpoints/{}": lambda t: [t.endpoint(), {"enabled": False}],
    **each(
        "GET /webhook-deliveries/{}, POST /webhook-deliveries/{}/resend", lambda t: [t.delivery()]
    ),
    "GET /definitions/{}/hook": lambda t: [t.hooked()],
    "PUT /definitions/{}/hook": lambda t: [t.hooked(), {"verify": "standard"}],
    **under("POST /definitions/{}/hook", "rotate-secret rotate-address", lambda t: [t.hooked()]),
}
BY_ROLE = {"viewer": VIEWER, "approver": APPROVER, "author": AUTHOR, "operator": OPERATOR}

# No owner's caller may use these.
APP_WIDE = {
    *("GET /doctor", "POST /prune", "GET /outbox/failing", "POST /erase"),
    *("PATCH /owners/{}", "POST /owners/{}/pause", "POST /owners/{}/resume"),
}
# These make or show the caller's own copy of that name, so only `?owner=` can point at another's.
MAKE_A_COPY = {"PUT /calendars/{}", "POST /definitions/{}/fork", "GET /shared-definitions/{}"}

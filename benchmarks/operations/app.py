"""The application that the benchmark, its commands and its worker share."""

from typing import Any

from stepwell import StepContext, User, Workflows
from stepwell.builder import Flow

SECRET = "whsec_YmVuY2htYXJrIHNlY3JldCBvZiAzMiBieXRlcyAuLi4u"
BULKY = {"lines": [{"sku": f"A-{n}", "count": n, "note": "x" * 60} for n in range(500)]}  # 50 KB


def create(**settings: Any) -> Workflows:
    settings.setdefault("secret_key", "the key of the benchmarks, and of nothing else")
    wf = Workflows(public_url="http://127.0.0.1", allowed_networks=["127.0.0.1/32"], **settings)
    wf.subject("order", fields={"total": "integer", "lines": "list"})
    wf.owner(fields={"notes": "list"})
    wf.users(lambda user, owner: None if user == "ci" else User(name=user))
    wf.roles(lambda role, owner: [f"user{n}" for n in range(int(role.removeprefix("team")))])
    wf.notification("news", title="News", body="For {{ recipient.name }}")
    wf.channel("void", shared=True, only=["news"])(lambda message: None)
    wf.webhook("bank", verify="standard", secret=SECRET, to_event=lambda _: {"event": "other"})

    @wf.step("bench.fail")
    def fail(ctx: StepContext) -> object:
        return ctx.fail("broken", "as intended")

    @wf.step("bench.bulky")
    def bulky(ctx: StepContext) -> object:
        return BULKY

    return wf


wf = create()

flow = Flow("built", "Built")
flow.on_start("start").then(flow.end("done"))

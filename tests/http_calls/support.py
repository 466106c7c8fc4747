import json

from stepwell.workflows.features.http_calls.config import statuses_of
from tests.support.graphs import graph, node
from tests.webhooks_out.receiver import answer

SECRET = "sk_" + "L1ve/9f+3a~7c?Qx=&>z"  # in two parts, since a traceback quotes the source
BEARER = {"Authorization": {"secret": "pay", "prefix": "Bearer "}}
JSON = {"Content-Type": "application/json"}


def calling(*, catch=False, **config):
    outcomes = {*statuses_of(config).values(), *(["error"] if catch else [])}
    edges = ["start call", *(f"call {outcome} done" for outcome in sorted(outcomes))]
    trigger = {"trigger": "event", "event": "go"}
    return graph([node("call", "stepwell.http", config)], edges, trigger=trigger)


def ref(name):
    return {"ref": f"trigger.payload.{name}"}


def as_json(data, status=200, **headers):
    return answer(status, json.dumps(data).encode(), JSON | headers)


def redirect(location, status=307):
    return answer(status, headers={"Location": location})


def last(run):
    """The call's latest attempt that has ended."""
    return [step for step in run.steps if step.node == "call" and (step.outcome or step.error)][-1]


def verdict(run):
    """The code of its failure, and whether it is to be tried again."""
    return last(run).error.code, run.status != "failed"

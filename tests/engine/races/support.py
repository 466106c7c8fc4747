from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tests.engine.models import Receipt
from tests.support.graphs import chain, node, publish

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})
CALL = node("call", "start_workflow", {"definition": "child", "wait": True})


def start(wf, *nodes):
    return wf.start(publish(wf, "flow", chain(*nodes))).id


def stop_at(monkeypatch, module, name, gate, *, before=False):
    """Make the first call of an engine function wait at the gate, just after or before it."""
    original = getattr(module, name)

    def held(*args, **kwargs):
        if before:
            gate()
        result = original(*args, **kwargs)
        gate()
        return result

    monkeypatch.setattr(module, name, held)


def receipts(host):
    with Session(host) as session:
        return session.scalar(select(func.count()).select_from(Receipt))


def bill(ctx):
    return ctx.once(
        "bill", lambda session: session.add(Receipt(text=f"{ctx.attempt}")) or ctx.attempt
    )

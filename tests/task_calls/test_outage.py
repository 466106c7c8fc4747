"""The database or the broker is away."""

from datetime import timedelta
from unittest import mock

import pytest
from celery.exceptions import Reject
from kombu.exceptions import OperationalError

from stepwell.tasks import requeue
from stepwell.workflows.db.connect import DatabaseUnavailable
from tests.engine.steering import step

from .test_step import Work, call, start


def test_a_reply_goes_back_to_the_broker_until_it_is_stored(wf, harness, monkeypatch):
    work = Work(wf)
    run = start(harness, call())
    reply = wf.celery.tasks["stepwell.reply"]
    monkeypatch.setattr(requeue, "_PATIENCE", 0)
    down = DatabaseUnavailable("database_unavailable", "the database is down")
    with (
        mock.patch.object(wf.runtime.database, "open", side_effect=down),
        pytest.raises(Reject) as rejected,
    ):
        reply(7, call=work.ids[0])
    assert rejected.value.requeue
    reply(7, call=work.ids[0])
    assert step(harness.assert_completed(run), "call").output["result"] == 7


def test_a_call_waits_for_the_broker_and_keeps_its_id_and_route(wf, harness, monkeypatch):
    Work(wf)
    wf.celery.conf.task_routes = {"shop.*": {"queue": "shop"}}
    monkeypatch.setattr("stepwell.tasks.calling.Caller._in_process", lambda *_: False)
    send = mock.Mock(side_effect=[OperationalError("down"), None])
    monkeypatch.setattr(wf.celery.amqp, "send_task_message", send)
    run = start(harness, call())
    assert [each.kind for each in wf.outbox.failing()] == ["task_call"]
    harness.travel(timedelta(seconds=1))
    sent = [(each.args[2].headers["id"], each.kwargs["queue"].name) for each in send.call_args_list]
    assert sent == [(f"wf:{run}:call:1:1", "shop")] * 2
    assert (wf.outbox.failing(), send.call_args.kwargs["expiration"]) == ([], 3599)

"""The examples of docs/celery.md, as they are written."""

import os
import subprocess
import sys

import pytest
from redis import Redis

from tests.support.graphs import chain, node, publish

from . import manual
from .waiting import PATIENCE

PAID = node("paid", "wait", {"event": "order.paid", "match": "any"})

# A None in `sys.modules` makes the import fail.
WITHOUT_STEPWELL = """
import sys
sys.modules.update(dict.fromkeys(["stepwell", "sqlalchemy", "psycopg"]))
"""


def run_commands(fleet, containing, **env):
    for arguments in manual.commands(containing):
        fleet.celery(*arguments, *(["-c1"] if "worker" in arguments else []), env=env)


def write(fleet, file_name):
    (source,) = manual.listings(file_name)
    (fleet.folder / file_name).write_text(source)


@pytest.fixture
def shop(new_fleet, server):
    """A fleet with no process yet, for the manual's shop.py."""
    fleet = new_fleet(server, redis=True, env={"STEPWELL_APP": "shop:wf"})
    write(fleet, "shop.py")
    for step_type in ("shop.charge", "shop.invoice"):  # only so that the graph can be published
        fleet.wf.step(step_type)(lambda ctx: None)
    nodes = node("charge", "shop.charge"), PAID, node("invoice", "shop.invoice")
    publish(fleet.wf, "checkout", chain(*nodes))
    return fleet


def assert_checked_out(fleet, run):
    _, charge, paid, invoice, _ = fleet.completed(run).steps
    assert charge.output == {"charged": 40}
    assert paid.output == {"payload": {"order": 7}}
    assert invoice.output == {"file": f"{run}.pdf"}


def test_a_producer_with_only_celery_starts_and_resumes_an_instance(shop):
    run_commands(shop, "celery -A stepwell beat")
    start, emit = manual.listings("producer.py")
    script = f"{WITHOUT_STEPWELL}{start}input()\n{emit}"
    environment = {"PATH": os.defpath, "STEPWELL_BROKER_URL": shop.broker_url}

    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, cwd=shop.folder, env=environment
    ) as producer:
        run = shop.only_instance("checkout")
        assert shop.waiting(run).key == "order-7"
        producer.communicate(b"\n", PATIENCE)

    assert producer.returncode == 0
    assert_checked_out(shop, run)


def test_raw_redis_messages_start_and_resume_an_instance(shop):
    run_commands(shop, "-Q pdf")
    start, emit = manual.blocks("json")

    with Redis.from_url(shop.broker_url) as redis:
        redis.lpush("stepwell", start)
        run = shop.only_instance("checkout")
        assert shop.waiting(run).node == "paid"
        redis.lpush("stepwell", emit)

    assert_checked_out(shop, run)


def test_the_joined_app_fires_a_timer(new_fleet, postgres):
    fleet = new_fleet(postgres)
    write(fleet, "joined.py")
    run_commands(fleet, "-A joined", SHOP_BROKER_URL=fleet.broker_url)

    run = fleet.start(node("pause", "delay", {"for": "PT1S"}))

    assert fleet.completed(run).path == ["start", "pause", "done"]

"""The event loop that async steps share."""

import asyncio
import subprocess
import sys

from stepwell.workflows.engine.execute import loop
from tests.engine.steering import PATIENCE, Gate, in_thread


def test_a_step_that_blocks_the_loop_is_named_and_later_ones_run_once_on_another(
    monkeypatch, caplog
):
    monkeypatch.setattr(loop, "_BLOCKED", 0.3)
    shared, gate, ran = loop.Loop(None), Gate(), []

    async def culprit():
        gate()
        return "freed"

    async def later():
        ran.append(asyncio.get_running_loop())

    blocked = in_thread(lambda: shared.wait_for(culprit(), PATIENCE))
    gate.wait()
    shared.wait_for(later(), PATIENCE)
    assert "in culprit" in caplog.text
    gate.open()
    assert blocked.result(PATIENCE) == "freed"
    assert len(ran) == 1


GREEN = f"""
from gevent import monkey, spawn_later
monkey.patch_all()
import asyncio
from stepwell.workflows.engine.execute.loop import Loop

async def step():
    answer = asyncio.get_running_loop().create_future()
    spawn_later(0.05, answer.set_result, "woken")  # as `to_thread` does in Python 3.13
    return await answer

print(Loop(None).wait_for(step(), {2 * PATIENCE}))
"""


def test_under_gevent_a_result_from_another_greenlet_wakes_the_loop():
    command = [sys.executable, "-c", GREEN]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.stdout == "woken\n", ran.stderr

"""The event loop that async steps share."""

import asyncio

from stepwell.workflows.engine import loop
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

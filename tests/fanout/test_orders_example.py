import runpy
from contextlib import closing
from pathlib import Path

import pytest

from stepwell.testing import Harness

EXAMPLE = Path(__file__).parents[2] / "examples/orders"


@pytest.mark.parametrize(
    ("amount", "parcels", "status", "calls"),
    [
        (40, ["books", "lamp"], "completed", "reserve charge book book"),
        (40, ["unicorn"], "failed", ""),
        (5000, ["books"], "failed", "reserve release"),
        (
            40,
            ["books", "fireworks", "lamp"],
            "failed",
            "reserve charge book book cancel cancel refund release",
        ),
    ],
)
def test_an_order_is_shipped_or_else_undone(sqlite_url, capsys, amount, parcels, status, calls):
    with (
        closing(runpy.run_path(str(EXAMPLE / "orders.py"))["wf"]) as wf,
        Harness(wf, database_url=sqlite_url) as harness,
    ):
        harness.sync(EXAMPLE / "flows")
        run = wf.start("order", input={"order": "A-1", "amount": amount, "parcels": parcels})

        order = harness.assert_status(run, status)

    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == calls.split()
    assert len(order.output.get("shipments", ())) == (len(parcels) if status == "completed" else 0)

"""Times of the authoring tools on the largest graph. Run `python -m benchmarks.authoring`."""

import tempfile
import timeit
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from stepwell import Workflows
from stepwell.builder import Flow, ref
from stepwell.workflows.steps.config_model import read_config

NODES = 500
TYPES = 50


class Charge(BaseModel):
    amount: Decimal
    currency: str = "EUR"


def build() -> dict[str, Any]:
    flow = Flow("long")
    last: Any = flow.on_event("start", "go")
    for number in range(NODES - 2):
        amount = ref("trigger.amount") if number % 2 else number
        last = last.then(flow.step(f"n{number}", f"shop.t{number % TYPES}", {"amount": amount}))
    last.then(flow.end("done"))
    return flow.graph()


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        wf, graph = Workflows(home=home), build()
        for number in range(TYPES):
            wf.step(f"shop.t{number}", config=Charge)(lambda ctx: None)
        assert wf.validate(graph).valid
        tasks: dict[str, Callable[[], object]] = {
            f"build {NODES} nodes": build,
            "validate them, with config models": lambda: wf.validate(graph),
            "draw them as Mermaid": lambda: wf.draw(graph),
            "draw them as DOT": lambda: wf.draw(graph, format="dot"),
            f"editor schema of {TYPES} host types": wf.schema.editor,
            "read one config into its model": lambda: read_config(Charge, {"amount": "1.50"}),
        }
        for name, task in tasks.items():
            print(f"{name}: {min(timeit.repeat(task, number=1, repeat=15)) * 1000:.3f} ms")
        wf.close()


if __name__ == "__main__":
    main()

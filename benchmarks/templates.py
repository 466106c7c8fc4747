"""Times what an author waits for, and exits 1 if a target is missed.

python -m benchmarks.templates
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from stepwell import Field, Workflows
from stepwell.workflows.authoring.definitions.files import read_document
from stepwell.workflows.language import yamltext
from stepwell.workflows.language.graph import blank_graph
from stepwell.workflows.language.schemas import TEMPLATE_SCHEMA

from .timing import median_ms

SMALL, LARGE = 12, 500
TARGETS_MS = {"validate": 100, "stepwell --help": 300}
REPEATS = 9


def application(home: Path) -> Workflows:
    wf = Workflows(home=home)
    fields: dict[str, str | Field] = {
        "total": "decimal",
        "buyer": "party",
        "due": "date",
        "state": Field("enum", options=["new", "paid"], writable=True),
    }
    wf.subject("order", fields=fields)
    wf.notification("reminder", title="Order {{ total }}", body="Please look")
    schema = {
        "type": "object",
        "required": ["amount"],
        "properties": {
            "amount": {"type": "number"},
            "currency": {"enum": ["EUR", "USD"]},
            "account": {"type": ["integer", "null"], "x-workflows-owner-specific": True},
        },
    }
    wf.step("shop.charge", config=schema, outcomes=["paid", "declined"])(lambda ctx: None)
    wf.definitions.create("audit")
    wf.definitions.publish("audit")
    return wf


def mixed_graph(size: int) -> dict[str, Any]:
    """A row of ten types in turn, no two of one type configured alike but for the simplest."""
    start, end = blank_graph()["nodes"]
    nodes, edges = [start, end], [{"from": "start", "to": "n0"}]
    for n in range(size - 2):
        kind, config, outcomes, more = _step(n)
        nodes.append({"id": f"n{n}", "type": kind, "config": config, "ui": {"x": n * 120}, **more})
        for outcome in outcomes:
            onward = outcome == outcomes[0] and n < size - 3
            edges.append(
                {"from": f"n{n}", "to": f"n{n + 1}" if onward else "end", "outcome": outcome}
            )
    return blank_graph() | {
        "settings": {"timezone": "Europe/Prague"},
        "nodes": nodes,
        "edges": edges,
    }


def template(key: str, size: int) -> dict[str, Any]:
    definition = {"key": key, "name": key, "subject_type": "order"}
    return {"schema": TEMPLATE_SCHEMA, "definition": definition, "graph": mixed_graph(size)}


def _step(n: int) -> tuple[str, object, list[str], Any]:
    receipt = f"steps.n{n - n % 10}.output.receipt"
    people = [{"kind": "field", "field": "subject.buyer"}, {"kind": "user", "id": n}]
    large = {"field": "subject.total", "op": "gt", "value": n}
    late = {"field": "subject.due", "op": "before", "value": {"relative": f"P{n}D"}}
    either = {"all": [large, {"any": [late, {"field": receipt, "op": "empty"}]}]}
    remind = {"notification": "reminder", "recipients": people, "data": {"total": {"ref": receipt}}}
    charge = {"amount": {"ref": "subject.total"}, "currency": "EUR", "account": n}
    retry = {"retry": {"max_attempts": 5, "backoff": [n, 60]}}
    chase = {"escalations": [{"after": f"PT{n}H", "actions": [{"type": "notify", **remind}]}]}
    cases = [{"outcome": "large", "when": large}, {"outcome": "late", "when": late}]
    return [
        ("shop.charge", charge, ["paid", "declined"], retry),
        ("condition", {"when": either}, ["true", "false"], {}),
        (
            "approval",
            {"approvers": people, "expires_in": f"P{n}D"},
            ["approved", "rejected", "expired"],
            chase,
        ),
        ("notify", remind, ["next"], {}),
        ("branch", {"cases": cases, "default": "other"}, ["other", "large", "late"], {}),
        ("delay", {"for": {"amount": n, "unit": "business_hours"}}, ["next"], {}),
        ("wait", {"event": f"paid.n{n}", "timeout": f"P{n}D"}, ["received", "timed_out"], {}),
        ("set_field", {"field": "subject.state", "value": "paid"}, ["next"], {}),
        ("webhook", {"endpoint": "erp", "event": "paid", "payload": {"n": n}}, ["queued"], {}),
        ("start_workflow", {"definition": "audit"}, ["started"], {}),
    ][n % 10]


def operations(
    wf: Workflows, folder: Path, size: int
) -> Iterator[tuple[str, Callable[[], object]]]:
    key, definitions = f"flow-{size}", wf.definitions
    document = template(key, size)
    (result,) = definitions.sync(document, publish=True)
    assert result.status == "published", result.report
    definitions.save_draft(key, mixed_graph(size - 1))
    yield "validate", partial(wf.validate, document["graph"], "order")
    for suffix, text in (
        ("json", json.dumps(document, indent=2)),
        ("yaml", yamltext.dump(document)),
    ):
        file = folder / f"{key}.{suffix}"
        file.write_text(text, encoding="utf-8")
        assert read_document(file, wf.settings) == document
        yield f"load {suffix.upper()}", partial(read_document, file, wf.settings)
    yield "export", partial(definitions.export, key)
    yield "write YAML", partial(yamltext.dump, document)
    yield "import", partial(definitions.import_, document)
    yield "diff", partial(definitions.diff, key)
    changed = template(key, size - 2)
    yield "dry sync", partial(definitions.sync, changed, publish=True, dry=True)


def main() -> int:
    timings: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        wf = application(Path(folder))
        for size in (SMALL, LARGE):
            for name, call in operations(wf, Path(folder), size):
                timings.setdefault(name, []).append(median_ms(call, REPEATS))
        wf.close()
    command = [sys.executable, "-m", "stepwell", "--help"]
    ask = partial(subprocess.run, command, check=True, capture_output=True)
    timings["stepwell --help"] = [median_ms(ask, REPEATS)] * 2

    missed = [name for name, most in TARGETS_MS.items() if timings[name][-1] >= most]
    print(f"| Median ms | {SMALL} nodes | {LARGE} nodes | Target |\n|---|---|---|---|")
    for name, (small, large) in timings.items():
        verdict = "MISSED" if name in missed else "met"
        target = f"{TARGETS_MS[name]}, {verdict}" if name in TARGETS_MS else ""
        print(f"| {name} | {small:.1f} | {large:.1f} | {target} |")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

import json
import random

from tests.support.graphs import chain, node, template
from tests.templates.support import starts
from tests.test_tenancy import all_rows

KEYS = "abcde"
NEEDS_INPUT = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer", "required": True}]}
GRAPHS = [
    chain(),
    chain(trigger=NEEDS_INPUT),
    *(
        chain(node(name, "t.any"), trigger={"trigger": "webhook", "endpoint": "erp"})
        for name in "xyz"
    ),
    chain(node("a", "t.unknown")),
    {"schema": "v2"},
    *(chain(starts(key)) for key in KEYS),
]


def test_a_dry_sync_writes_nothing_and_gives_the_results_of_a_real_one(wf, tmp_path):
    chance, seen = random.Random(1), set()
    for number in range(24):
        owner, folder = f"owner-{number // 6}", tmp_path / str(number)
        folder.mkdir()
        for name, key in enumerate([*chance.sample(KEYS, 4), chance.choice(KEYS)]):
            subject_type = "document" if chance.random() < 0.1 else None
            document = template(key, chance.choice(GRAPHS), subject_type, name=str(number))
            (folder / f"{name}.json").write_text(json.dumps(document, indent=1))
        if number % 6 == 4:
            wf.definitions.delete(chance.choice(wf.definitions.list(owner)).key, owner, force=True)
        publish, before = number % 12 not in (0, 3), all_rows(wf)

        dry = wf.definitions.sync(folder, publish, owner, dry=True)
        assert all_rows(wf) == before
        real = wf.definitions.sync(folder, publish, owner)

        assert (dry, dry.untracked) == (real, real.untracked)
        seen |= {each.status for each in real}
        seen |= {issue.code for each in real for issue in each.report.errors}
        assert all(issue.line for each in real for issue in each.report.issues)
    statuses = {"created", "drafted", "published", "unchanged", "invalid", "failed"}
    assert seen >= statuses | {
        "webhook_endpoint_taken",
        "missing_child_input",
        "definition_deleted",
    }

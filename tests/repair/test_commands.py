from stepwell import Workflows
from tests.cli.conftest import _own_folder, cli, wf  # noqa: F401
from tests.support.graphs import chain, node, publish

from .support import wait

# ruff: noqa: F811


def test_one_instance_is_paused_moved_skipped_and_audited(cli, wf: Workflows):
    run = wf.start(publish(wf, "flow", chain(wait(timeout="P1D")))).id
    publish(wf, "flow", chain(wait("pause", timeout="P1D"), node("pack", "shop.pack")))

    assert cli("pause", run, "--user", "ada", "--reason", "look").out == f"Paused {run} at hold\n"
    assert f"{run} flow paused hold" in cli("list", "--paused").lines[1]
    stranded = cli("move", run)
    assert (stranded.status, "it is at hold, which that version lacks" in stranded.err) == (1, True)
    route = f"{run} from hold of version 1 to pause of version 2\n"
    assert cli("move", run, "--map", "hold=pause", "--dry").out == f"Would move {route}"
    assert cli("move", run, "--map", "hold=pause").out == f"Moved {route}"
    assert cli("skip", run, "--outcome", "received", "--output", '{"n": 1}').status == 0
    assert cli("resume", run, "--json").json["status"] == "completed"

    actions = [each["action"] for each in cli("audit", "--instance", run, "--json").json]
    assert actions == ["instance.resumed", "step.skipped", "instance.moved", "instance.paused"]
    assert any("instance.paused ada look" in line for line in cli("show", run).lines)


def test_a_definition_is_paused_and_its_instances_repaired_in_bulk(cli, wf: Workflows):
    publish(wf, "flow", chain(wait()))
    assert cli("pause", "--definition", "flow").out == "Paused the definition flow\n"
    wf.start_many([{"definition": "flow"}] * 3)
    assert len(cli("list", "--node", "start", "--json").json) == 3
    assert cli("resume", "--definition", "flow").status == 0
    publish(wf, "flow", chain(wait("pause")))

    refused = cli("bulk", "move", "--definition", "flow", "--dry")
    assert (refused.status, refused.lines[0]) == (1, "0 of 3 would be moved.")
    assert refused.lines[1].startswith("3 refused, such as ")
    moved = cli("bulk", "move", "--definition", "flow", "--map", "hold=pause")
    assert moved.lines == ["3 of 3 moved.", "3 from hold of version 1 to pause of version 2"]
    cancelled = cli("bulk", "cancel", "--definition", "flow", "--version", "2", "--json")
    assert len(cancelled.json["done"]) == 3


def test_a_move_tells_its_due_times_and_the_steps_that_it_passes_over(cli, wf: Workflows):
    def delay(name, year):
        return node(name, "delay", {"until": f"{year}-01-01T00:00:00Z"})

    publish(wf, "flow", chain(delay("last", 2097)))
    run, _ = wf.start_many([{"definition": "flow"}] * 2)
    publish(
        wf, "flow", chain(delay("early", 2092), node("remind", "shop.pack"), delay("last", 2095))
    )
    told = [
        "Passes over early, remind",
        "Due 2095-01-01 00:00:00Z, instead of 2097-01-01 00:00:00Z",
    ]

    assert cli("move", run.id, "--dry").lines[1:] == told
    assert cli("bulk", "move", "--definition", "flow").lines[2:] == [f"{each} (2)" for each in told]


def test_mistakes_are_named(cli, wf):
    for arguments, words in [
        (["pause"], "an instance's id or --definition"),
        (["bulk", "cancel"], "at least one filter"),
        (["bulk", "cancel", "--node", "a", "--to", "2"], "an option of bulk move"),
        (["bulk", "retry", "--since", "soon"], "--since must be a time"),
        (["move", "x", "--map", "a"], "--map must be OLD=NEW"),
    ]:
        result = cli(*arguments)
        assert (result.status > 0, words in result.err) == (True, True), result.err

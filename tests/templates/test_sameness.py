"""What a sync and a diff take for a change, where checksums cannot tell."""

import pytest

from stepwell.builder import Flow
from stepwell.workflows.language.jsondata import checksum
from tests.support.graphs import chain, node, publish, template


def flow(value, **more):
    return template("flow", chain(node("a", "t.any", {"v": value}, **more)))


def statuses(app, source):
    """Of a dry sync, and then of a real one."""
    return [app.definitions.sync(source, publish=True, dry=dry)[0].status for dry in (True, False)]


@pytest.mark.parametrize(("old", "new"), [([], {}), ({"0": "a"}, ["a"])])
def test_a_change_that_a_handler_would_see_is_synced_and_shown(app, old, new):
    assert checksum(flow(old)["graph"]) == checksum(flow(new)["graph"])
    publish(app, "flow", flow(old)["graph"])

    diff = app.definitions.diff("flow", after=flow(new))
    assert (diff.identical, diff.nodes.changed[0].config_changes) == (False, ["/v"])
    assert statuses(app, flow(new)) == ["published", "published"]
    assert app.definitions.export("flow")["graph"] == flow(new)["graph"]


def test_a_correction_that_keeps_the_checksum_replaces_the_invalid_draft(app):
    assert statuses(app, flow(1, retry={"backoff": {"0": 5}})) == ["invalid", "invalid"]
    assert statuses(app, flow(1, retry={"backoff": [5]})) == ["published", "published"]


def test_key_order_and_a_list_for_an_empty_object_are_no_change(app):
    def spelled(empty, order):
        told = {"notification": "hello", "recipients": [{"kind": "user", "id": 1}], "data": empty}
        tell = node("tell", "notify", dict(order(told.items())))
        graph = chain(node("a", "t.any", retry=empty, ui=empty) | {"config": empty}, tell)
        return template("flow", graph | {"settings": empty})

    publish(app, "flow", spelled({}, list)["graph"])

    assert statuses(app, spelled([], reversed)) == ["unchanged", "unchanged"]
    diff = app.definitions.diff("flow", after=spelled([], reversed))
    assert (diff.identical, diff.nodes.changed, diff.nodes.moved) == (True, [], [])


def test_a_flow_in_the_place_of_its_template_gets_a_hint(app, caplog):
    (result,) = app.definitions.sync(Flow("flow"))

    assert "not Flow; call its .template()" in result.report.errors[0].message
    assert "the template was not synced" in caplog.text

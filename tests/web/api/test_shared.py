"""What an owner sees of the app-wide definitions."""

from tests.support.graphs import chain, node, publish

from .support import each

UNKNOWN = (404, "unknown_definition")


def test_an_owner_sees_the_published_graph_and_only_its_own_counts(wf, client_of):
    acme = client_of("author", "acme")
    wf.definitions.create("unreleased")
    wf.definitions.save_draft("waits", chain(node("unreleased", "shop.work")))
    publish(wf.for_owner("globex"), "theirs", chain())
    for owner in ("globex", "globex", None):
        wf.start("waits", owner=owner)
    acme.start("waits")

    assert each(acme.all("/shared-definitions"), "key") == ["fails", "waits"]
    found = acme.ok("GET /shared-definitions/waits")
    assert found["published"]["graph"] == wf.definitions.version("waits", 1).graph
    assert (found["overlay"]["total"], wf.definitions.overlay("waits").total) == (1, 4)
    assert "unreleased" not in str(found)
    for key in ("unreleased", "theirs"):
        assert acme.refused(f"GET /shared-definitions/{key}") == UNKNOWN
    for rest in ("", "/versions", "/versions/draft", "/export", "/overlay"):
        assert acme.refused(f"GET /definitions/waits{rest}") == UNKNOWN
    assert acme.all("/definitions") == acme.all("/audit", definition="waits") == []


def test_a_fork_replaces_the_shared_definition_once_it_is_published(wf, api, client_of):
    acme = client_of("author", "acme")
    wf.definitions.delete("fails")
    acme.ok("POST /definitions/waits/fork")
    assert each(api.all("/shared-definitions", owner="acme"), "key") == ["waits"]

    acme.ok("POST /definitions/waits/publish")

    assert acme.all("/shared-definitions") == []
    assert acme.refused("GET /shared-definitions/waits") == UNKNOWN
    assert each(api.all("/shared-definitions", owner="globex"), "key") == ["waits"]
    assert api.refused("GET /shared-definitions") == (422, "invalid_argument")

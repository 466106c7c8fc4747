"""The quick checks agree with the thorough ones."""

import random

from benchmarks.templates import application, mixed_graph
from stepwell.workflows.language.cycles import reached
from stepwell.workflows.language.jsondata import clone
from stepwell.workflows.language.shapes import Shape
from stepwell.workflows.language.validation.node_check import Surroundings
from stepwell.workflows.language.validation.screening import passes

VALUES = [None, True, 0, -1, 1, 1.0, 10**6, "", "a\n", "x" * 300, "P1D", "user", [], {}, [{}] * 51]
VALUES += [{"ref": "now"}]
TREE = {
    "type": "object",
    "properties": {"a": {"$ref": "#/$defs/tree"}, "b": {"oneOf": [{}, {"type": "integer"}]}},
    "$defs": {"tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
}


def damaged(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        step = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.15:
            del value[step]
        elif isinstance(value, dict) and chance.random() < 0.1:
            value["other"] = 1
        else:
            value[step] = damaged(value[step], chance)
        return value
    return clone(chance.choice(VALUES))


def test_a_screen_passes_sound_configs_and_none_that_jsonschema_refuses(tmp_path):
    wf, chance = application(tmp_path), random.Random(5)
    samples = [
        (wf.runtime.catalogue.get(each["type"]).shape, each["config"])
        for each in mixed_graph(13)["nodes"]
    ]
    wf.close()
    assert all(passes(shape, config) for shape, config in samples)
    samples += [(Shape(TREE), {"a": [[[]]]}), (Shape(TREE), {"b": 1})]
    passed = 0
    for _ in range(4000):
        shape, config = chance.choice(samples)
        if passes(shape, value := damaged(clone(config), chance)):
            passed += 1
            assert shape.faults(value) == [], value
    assert 400 < passed < 3000


def test_ancestors_are_the_nodes_that_a_search_reaches():
    chance, names = random.Random(5), "abcdefgh"
    for _ in range(200):
        sources = {name: chance.sample(names, chance.randrange(3)) for name in names}
        graph = Surroundings({}, None, None, None, None, False, None, sources)
        for name in names:
            assert {each for each in names if graph.leads(each, name)} == reached(sources, [name])

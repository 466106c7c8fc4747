from tests.support.graphs import graph, node

ITEMS = {"ref": "steps.start.output.input.items"}


def fanning(type="stepwell.map", *, id="fan", edges=(), settings=None, more=None, **config):
    """A parent that ends by either outcome. By default it maps `child` over its input's items."""
    if type == "stepwell.map":
        config = {"definition": "child", "items": ITEMS} | config
    return graph(
        [node(id, type, config, **more or {})],
        [f"start {id}", f"{id} completed done", f"{id} failed done", *edges],
        settings=settings,
    )


def statuses(wf, run):
    return [each.status for each in wf.instances.results(run)]


def left(wf, run, id="fan"):
    """The outcome and the output with which the instance has left the step."""
    (step,) = (each for each in wf.instances.get(run).steps if each.node == id and each.outcome)
    return step.outcome, step.output

"""Short ways to open forms."""

from tests.approvals.office import Office, people
from tests.support.graphs import graph, node, publish

ADDRESS = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "zip": {"type": "string", "pattern": r"^\d{5}$"}},
    "required": ["city"],
    "additionalProperties": False,
}
OSLO = {"city": "Oslo"}


def asking(names="ada", *escalations, id="ask", edges=(), then=(), **config):
    """`then` are further nodes, and `edges` further edges."""
    config = {"assignees": people(names)} | config
    if "form" not in config:
        config.setdefault("schema", ADDRESS)
    outcomes = ["submitted", "expired"] if "expires_in" in config else ["submitted"]
    ask = node(id, "stepwell.form", config, escalations=list(escalations))
    return graph([ask, *then], [f"start {id}", *(f"{id} {each} done" for each in outcomes), *edges])


class Desk(Office):
    def __init__(self, wf, harness):
        super().__init__(wf, harness)
        self.forms = wf.forms

    def ask(self, *arguments, subject=None, owner=None, **config):
        graph = asking(*arguments, **config)
        key = publish(self.wf, f"flow-{next(self._keys)}", graph, subject and subject[0])
        started = self.wf.start(key, subject, owner=owner)
        self.harness.drain()
        (form,) = self.forms.of_instance(started.id)
        return form

    def submit(self, form, user="ada", data=OSLO):
        submitted = self.forms.submit(form.id, user=user, data=data)
        self.harness.drain()
        return submitted

    def asked(self, user):
        return [each.id for each in self.forms.pending(user=user)]

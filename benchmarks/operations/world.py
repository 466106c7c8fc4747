"""What the operations work on. Methods make something new; properties are made once."""

import json
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from stepwell import StepwellError, Workflows
from stepwell.tasks import intake, names

from . import app, graphs
from .graphs import Json, Step

HOURS = {"mon-fri": ["09:00-17:00"]}
MONDAY = datetime(2025, 1, 6, tzinfo=UTC)


class World:
    """`n` is 10 or 100. `wf` has inline dispatch, so an instance that it starts is soon at rest."""

    def __init__(self, wf: Workflows, n: int, folder: Path, endpoint_url: str) -> None:
        self.wf, self.n, self.endpoint_url = wf, n, endpoint_url
        self.data = {"lines": app.BULKY["lines"][:20] * n}  # 2 KB times n
        self.period = (MONDAY, MONDAY + timedelta(hours=n))
        self.holidays: dict[str, Any] = {
            f"{MONDAY + timedelta(weeks=k):%Y-%m-%d}": [] for k in range(n)
        }
        self._folder, self._numbers = folder, count()
        self._keys: dict[str, str] = {}
        wf.definitions.sync(graphs.template("empty"), publish=True)
        wf.endpoints.create("erp", endpoint_url, events=["order.paid"])

    def name(self) -> str:
        return f"name{next(self._numbers)}"

    def file(self, content: object) -> str:
        path = self._folder / f"{self.name()}.json"
        path.write_text(json.dumps(content))
        return str(path)

    def publish(self, *steps: Step, key: str = "", **options: Any) -> str:
        template = graphs.template(key or self.name(), *steps, **options)
        (result,) = self.wf.definitions.sync(template, publish=True)
        if result.status != "published":
            raise ValueError(f"{steps[0]} is {result.status}: {result.report}")
        return str(result.key)

    def shared(self, *steps: Step, **options: Any) -> str:
        if (written := repr((steps, options))) not in self._keys:
            self._keys[written] = self.publish(*steps, **options)
        return self._keys[written]

    def run(self, *steps: Step, **arguments: Any) -> str:
        return str(self.wf.start(self.shared(*steps), **arguments).id)

    # Definitions of 2n nodes.

    @cached_property
    def steps(self) -> list[Step]:
        return [graphs.CONDITION] * (2 * self.n - 3)

    @cached_property
    def template(self) -> Json:
        return graphs.template("any", *self.steps, graphs.WAIT)

    @cached_property
    def key(self) -> str:
        return self.revised(self.definition())

    def unsaved(self) -> Json:
        return graphs.template(self.name(), *self.steps, graphs.WAIT)

    def definition(self, then: str = "") -> str:
        key = self.publish(*self.steps, graphs.WAIT)
        if then:
            getattr(self.wf.definitions, then)(key)
        return key

    def revised(self, key: str) -> str:
        return self.publish(*self.steps, ("wait", {"event": "later"}, "received"), key=key)

    def draft(self) -> str:
        return self.wf.definitions.create(self.name(), graph=self.template["graph"]).key

    def flagged(self) -> str:
        """Importing clears the user, and flags that."""
        ask = ("approval", {"approvers": [{"kind": "user", "id": "ada"}]}, graphs.approval(1)[2])
        return self.wf.definitions.import_(graphs.template(self.name(), *self.steps, ask)).key

    def schedule(self) -> str:
        return self.publish(trigger=graphs.HOURLY)

    @cached_property
    def backfilled(self) -> str:
        self.wf.schedules.backfill(key := self.schedule(), *self.period)
        return key

    # Instances of 2n steps.

    @cached_property
    def instance(self) -> str:
        return self.waiting()

    def waiting(self) -> str:
        return self.run(*self.steps, graphs.WAIT)

    def failed(self) -> str:
        return self.run(*self.steps, graphs.FAIL)

    def ended(self) -> str:
        return self.run(*self.steps)

    def paused(self) -> str:
        self.wf.instances.pause(instance_id := self.waiting())
        return instance_id

    def outdated(self) -> str:
        instance_id = self.wf.start(key := self.definition()).id
        self.revised(key)
        return str(instance_id)

    # Sets of n.

    def crowd(self, step: Step = graphs.WAIT, *, then: str = "") -> Json:
        """The filters for n instances at the step, which have an owner and a definition alone."""
        filters: Json = {"definition": self.publish(step), "owner": self.name()}
        self.wf.start_many([filters] * self.n)
        if then == "pause":
            self.wf.instances.bulk.pause(**filters)
        elif then == "revise":
            self.publish(step, graphs.CONDITION, key=filters["definition"])
        return filters

    @cached_property
    def filled(self) -> Json:
        """Makes n of all that can be listed, and gives the filters of the instances."""
        for _ in range(self.n):
            self.publish()
            self.calendar()
            self.endpoint()
            self.refusal()
        self.crowd(graphs.approval(3))
        self.crowd(graphs.form(3))
        return self.crowd(then="pause")

    def full(self, **arguments: Any) -> Json:
        """The arguments, once there is n of everything."""
        return arguments if self.filled else {}

    def prunable(self) -> timedelta:
        for pruned in ("delivery", "inbox"):
            vars(self).pop(pruned, None)
        self.crowd(graphs.CONDITION)
        return timedelta()

    @cached_property
    def mapped(self) -> str:
        return self.run(graphs.each(list(range(self.n))), graphs.WAIT)

    def approval(self) -> str:
        return self.wf.approvals.of_instance(self.run(graphs.approval(self.n)))[0].id

    def form(self) -> str:
        return self.wf.forms.of_instance(self.run(graphs.form(self.n)))[0].id

    def link(self) -> str:
        self.approval()
        return str(self.wf.notifications.inbox(user="user0", limit=1)[0].data["link"])

    def told(self) -> str:
        """The owner under whom user0 has n unread notifications."""
        return str(self.crowd(graphs.notify(1))["owner"])

    def unread(self) -> Json:
        inbox: Json = {"user": "user0", "owner": self.told()}
        return inbox | {"ids": [each.id for each in self.wf.notifications.inbox(**inbox)]}

    @cached_property
    def inbox(self) -> Json:
        return {"user": "user0", "owner": self.told()}

    def notice(self) -> str:
        return self.wf.notifications.deliveries(instance_id=self.run(graphs.notify(1)))[0].id

    @cached_property
    def delivery(self) -> str:
        """One of n."""
        self.wf.start_many([{"definition": self.publish(graphs.WEBHOOK)}] * self.n)
        return self.wf.endpoints.deliveries()[0].id

    # Single things.

    def order(self, lines: object = None) -> tuple[str, str]:
        fields = {"total": 7, "lines": self.data["lines"] if lines is None else lines}
        self.wf.subjects.put("order", name := self.name(), fields)
        return "order", name

    def owner(self, *, paused: bool = False) -> str:
        self.wf.owners.put(name := self.name(), {"notes": self.data["lines"]})
        if paused:
            self.wf.owners.pause(name)
        return name

    def calendar(self) -> str:
        return self.wf.calendars.put(self.name(), hours=HOURS, exceptions=self.holidays).name

    def endpoint(self) -> str:
        return self.wf.endpoints.create(self.name(), self.endpoint_url, events=["unused"]).name

    @cached_property
    def hooked(self) -> str:
        key = self.publish(graphs.WAIT, trigger=graphs.HOOKED)
        self.wf.hooks.get(key)
        return key

    def refusal(self) -> str:
        body = json.dumps([[], {"definition": "empty", "input": self.data}])
        error = StepwellError("owner_paused", "as it might have been")
        intake.keep_refusal(self.wf.runtime, names.START, self.name(), body, error)
        return self.wf.refused.list(limit=1)[0].id

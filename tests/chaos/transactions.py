"""A transaction of the application's that holds instances, and stays open while others go on."""

import time
from datetime import timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from stepwell.workflows.store.tables import instances
from tests.fleet.waiting import until

from . import steps

_EXPIRED = 110  # more than one pass of the sweep takes
_NOTICE = timedelta(seconds=1.5)  # of a deadline, within which the transaction must lock the rows
_ACTIONS = ("pause", "cancel", "signal")

i = instances.c


class OpenTransaction:
    """The instances that it will hold are started first. `close` rolls it back."""

    def __init__(self, site, load):
        self._site, self._load = site, load
        self._session = Session(site.wf.runtime.database.engine(own=False))
        self._done = {}  # the action, by instance
        self._expiring = load.probes(["expiring"] * _EXPIRED)
        self._parents = load.probes(["expiring-parent"] * len(_ACTIONS))
        is_ours = i.id.in_(self._expiring + self._parents) | i.parent_id.in_(self._parents)
        asleep, wanted = (i.status == "waiting") & i.token.is_(None), _EXPIRED + 2 * len(_ACTIONS)
        until(lambda: site.count(is_ours, asleep) == wanted, "the waits of those to be held")

    def close(self):
        self._session.close()

    @property
    def held(self):
        """With the parents that cannot end before their children."""
        return [*self._done, *self._parents]

    def hold_expired(self):
        self._expire(self._expiring)
        self._act_on_all(self._expiring)

    def hold_children(self):
        children = self._site.read(select(i.id).where(i.parent_id.in_(self._parents)))
        self._expire(self._parents)
        self._act_on_all([each for (each,) in children])

    def hold_running(self):
        """More than there are slots, one after another. Each handler then returns."""
        site = self._site
        definitions = ["async-hold"] * len(_ACTIONS) + ["single-hold"] * (site.pool_size + 1)
        with site.calls(from_now=True) as file:
            for place, definition in enumerate(definitions):
                each = self._load.probe(definition)
                until(
                    lambda each=each: any(call.instance == each for call in steps.calls(file)),
                    "a free slot, while a transaction holds instances whose handlers have returned",
                )
                self._act(each, place)
                site.open_gate(each)

    def has_bitten(self):
        """Whether it has locked rows of each kind, and enough of the expired ones."""
        free = select(i.id).where(i.id.in_(self._done)).with_for_update(skip_locked=True)
        locked = i.id.in_(self._done.keys() - {each for (each,) in self._site.read(free)})
        kinds = (i.expires_at < func.now(), i.parent_id.is_not(None), i.running)
        expired, children, running = (self._site.count(locked, kind) for kind in kinds)
        return expired == _EXPIRED and children > 0 and running > 0

    def end(self, *, commit):
        """Returns when all that it held has ended."""
        if commit:
            self._session.commit()
            self._load.cancelled |= {each for each, did in self._done.items() if did == "cancel"}
        self._session.close()
        began, is_left = time.monotonic(), i.id.in_(self.held) & i.ended_at.is_(None)
        paused = select(i.id).where(is_left, i.paused_at.is_not(None), i.definition.like("%hold"))
        for (each,) in self._site.read(paused):
            self._site.wf.instances.resume(each)
        until(lambda: not self._site.count(is_left), "the end of what a transaction had held")
        return time.monotonic() - began

    def expire_another(self):
        """Gives one whose deadline is later than that of any that is held."""
        each = self._load.probe("expiring")
        until(lambda: self._site.count(i.id == each, i.status == "waiting", i.token.is_(None)))
        self._expire([each])
        return each

    def _expire(self, ids):
        """Their graphs' own deadline is far off, since starting them may take any time."""
        with self._site.wf.runtime.database.open() as tx:
            deadline = tx.now() + _NOTICE
            tx.run(update(instances).where(i.id.in_(ids)).values(expires_at=deadline))

    def _act_on_all(self, ids):
        """Locked at once, before their deadline. Those that the sweep reached first are left."""
        active = select(i.id).where(i.id.in_(ids), i.ended_at.is_(None))
        for place, each in enumerate(self._session.scalars(active.with_for_update(key_share=True))):
            self._act(each, place)

    def _act(self, instance_id, place):
        wf, action = self._site.wf, _ACTIONS[place % len(_ACTIONS)]
        if action == "signal":
            wf.signal(instance_id, "chaos.news", session=self._session)
        else:
            getattr(wf.instances, action)(instance_id, session=self._session)
        self._done[instance_id] = action

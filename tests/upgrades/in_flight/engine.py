"""Timers, waits, children, limits and repairs."""

import threading
from datetime import timedelta
from decimal import Decimal

from tests.support.graphs import node

from .kind import LATER, Kind, delay, inputs, ref, wait


class RunningStep(Kind):
    """It comes first, since it needs one more drain."""

    def at_the_stop(self, shop):
        output = {"charged_in": ref("steps.pay.output.attempt")}
        self.run = shop.wf.start(shop.publish("slow", node("pay", "shop.slow"), output=output)).id
        threading.Thread(target=shop.harness.drain, daemon=True).start()
        assert shop.holding.wait(30)

    def check(self, shop):
        assert len(shop.outcomes(self.run, "pay")) == 2
        assert (shop.output(self.run), shop.charges) == ({"charged_in": 1}, [])


class ReadyWork(Kind):
    def fill(self, shop):
        shop.publish("ready", node("work", "shop.echo"))
        self.woken = shop.start(shop.publish("woken", wait("woke")))

    def at_the_stop(self, shop):
        self.run = shop.wf.start("ready", key="once").id
        shop.wf.emit("woke", key="once")

    def resume(self, shop):
        again = shop.wf.start("ready", key="once")
        assert (again.id, again.created) == (self.run, False)
        assert not shop.wf.emit("woke", key="once").created

    def check(self, shop):
        assert shop.outcomes(self.run, "work") == ["next"]
        assert shop.outcomes(self.woken, "wait") == ["received"]


class Timers(Kind):
    def fill(self, shop):
        shop.wf.calendars.put("always", {"mon-sun": ["00:00-24:00"]})
        self.delayed = shop.start(shop.publish("delayed", delay("PT5H")))
        self.unanswered = shop.start(shop.publish("unanswered", wait("never", timeout="P1D")))

    def check(self, shop):
        assert shop.harness.assert_completed(self.delayed).ended_at - shop.began == timedelta(
            hours=5
        )
        assert shop.outcomes(self.unanswered, "wait") == ["timed_out"]


class Retries(Kind):
    def fill(self, shop):
        flaky = node("call", "shop.flaky", retry={"max_attempts": 2, "backoff": [60]})
        output = {"key": ref("steps.call.output.key")}
        self.run = shop.start(shop.publish("retried", flaky, output=output))

    def check(self, shop):
        assert shop.outcomes(self.run, "call") == ["exception", "next"]
        assert shop.output(self.run) == {"key": f"wf:{self.run}:call:1"}


class CorrelatedWaits(Kind):
    """Each wait's value, and the one in the event that is meant for it."""

    PAIRS = (("A-7", "A-7"), (8, "8"), ("9", 9), ("007", "007"), ("+4206", "+4206"), ("1.50", 1.5))
    PAIRS += ((True, True), ("1e3", "1e3"), ("2030-01-31", "2030-01-31"))

    def fill(self, shop):
        where = {"field": "trigger.id", "op": "equals", "value": ref("steps.ask.output.id")}
        ask = node("ask", "shop.echo", {"id": ref("steps.start.output.input.id")})
        output = {"n": ref("steps.wait.output.payload.n")}
        shop.publish("correlated", ask, wait("replied", where=where), output=output)
        self.runs = [shop.start("correlated", input={"id": own}) for own, _ in self.PAIRS]

    def resume(self, shop):
        for n, (_, sent) in reversed(list(enumerate(self.PAIRS))):
            shop.wf.emit("replied", {"id": sent, "n": n})

    def check(self, shop):
        assert [shop.output(run)["n"] for run in self.runs] == list(range(len(self.PAIRS)))


class SeveralEvents(Kind):
    def fill(self, shop):
        both = node("both", "stepwell.events", {"events": ["one", "two"]}, outcomes="received")
        output = {"came": ref("steps.both.output.received")}
        self.run = shop.start(shop.publish("several", both, output=output))
        shop.wf.emit("two")

    def resume(self, shop):
        shop.wf.emit("one")

    def check(self, shop):
        assert shop.output(self.run) == {"came": ["two", "one"]}


class Signals(Kind):
    def fill(self, shop):
        shop.publish(
            "signalled", delay(), wait("go"), output={"n": ref("steps.wait.output.payload.n")}
        )
        self.early, self.late = shop.start("signalled"), shop.start("signalled")
        shop.wf.signal(self.early, "go", {"n": 1})

    def resume(self, shop):
        shop.wf.signal(self.late, "go", {"n": 2})

    def check(self, shop):
        assert [shop.output(self.early), shop.output(self.late)] == [{"n": 1}, {"n": 2}]


class Subjects(Kind):
    """A condition's wait, with a second instance waiting for its turn."""

    def fill(self, shop):
        paid = {"condition": {"field": "subject.state", "op": "equals", "value": "paid"}}
        until = node("paid", "wait", paid, outcomes="met")
        shop.publish("watching", until, subject_type="order", one_per_subject="queue")
        shop.wf.subjects.put("order", 1, {"state": "new", "total": "10.50"}, owner="acme")
        self.runs = [shop.start("watching", subject=("order", 1)) for _ in range(2)]

    def resume(self, shop):
        shop.wf.subjects.put("order", 1, {"state": "paid"})

    def check(self, shop):
        assert [shop.outcomes(run, "paid") for run in self.runs] == [["met"], ["met"]]
        assert shop.wf.subjects.get("order", 1) == {"state": "paid", "total": Decimal("10.5")}


class Decimals(Kind):
    LONG = "12345678901234567890.000000000000000001"

    def fill(self, shop):
        same = {"when": {"field": "input.price", "op": "equals", "value": 19.9}}
        shop.publish(
            "decimals",
            node("copy", "shop.echo", {"long": ref("input.long")}),
            delay(),
            node("same", "condition", same, outcomes="true false"),
            trigger=inputs(price="decimal", long="decimal"),
            output={"price": ref("input.price"), "long": ref("steps.copy.output.long")},
        )
        self.run = shop.start("decimals", input={"price": "19.90", "long": self.LONG})

    def check(self, shop):
        assert shop.outcomes(self.run, "same") == ["true"]
        output = shop.output(self.run)
        assert (Decimal(output["price"]), output["long"]) == (Decimal("19.9"), self.LONG)


class Children(Kind):
    def fill(self, shop):
        shop.publish(
            "child", delay(), trigger=inputs(item="string"), output={"it": ref("input.item")}
        )
        ends = "completed failed"
        call = {"definition": "child", "input": {"item": "x"}}
        each = {"definition": "child", "items": list("abcde"), "concurrency": 2}
        for key, type, config, result in (
            ("parent", "start_workflow", call | {"wait": True}, "output"),
            ("map", "stepwell.map", each, "results"),
            ("parallel", "stepwell.parallel", {"branches": {"l": call, "r": call}}, "results"),
        ):
            output = {"got": ref(f"steps.call.output.{result}")}
            shop.publish(key, node("call", type, config, outcomes=ends), output=output)
            setattr(self, key, shop.start(key))

    def check(self, shop):
        assert shop.output(self.parent)["got"] == {"it": "x"}
        assert shop.output(self.map)["got"] == [{"it": item} for item in "abcde"]
        assert shop.output(self.parallel)["got"] == {"l": {"it": "x"}, "r": {"it": "x"}}
        assert shop.wf.instances.count(definition="child") == 8


class EmittedEvents(Kind):
    def fill(self, shop):
        again = node("tell", "stepwell.emit", {"event": "second"})
        shop.publish("middle", delay(), again, trigger={"trigger": "event", "event": "first"})
        shop.publish("last", trigger={"trigger": "event", "event": "second"})
        shop.start(shop.publish("emitter", node("tell", "stepwell.emit", {"event": "first"})))

    def check(self, shop):
        assert shop.wf.instances.count(definition="last", status="completed") == 1


class Permits(Kind):
    """One more joins each queue after the upgrade, and must find the same limit."""

    def fill(self, shop):
        one = {"limit": 1, "key": "input.account"}
        shop.publish("one-at-a-time", delay(), trigger=inputs(account="integer"), concurrency=one)
        shop.publish("rated", node("call", "shop.limited"), priority=5)
        self.turns, self.rated = [], []
        self.resume(shop)
        self.resume(shop)

    def resume(self, shop):
        self.turns.append(shop.start("one-at-a-time", input={"account": "7"}))
        self.rated.append(shop.start("rated"))

    def check(self, shop):
        for runs, hours in ((self.turns, [1, 2, 3]), (self.rated, [0, 1, 2])):
            ends = [shop.harness.assert_completed(run).ended_at for run in runs]
            assert [(end - shop.began) // timedelta(hours=1) for end in ends] == hours


class Debounces(Kind):
    def fill(self, shop):
        shop.publish(
            "debounced",
            trigger={"trigger": "event", "event": "edited"},
            output={"n": ref("trigger.payload.n")},
            debounce={"period": "PT10M", "key": "trigger.payload.page"},
        )
        [self.run] = shop.wf.emit("edited", {"page": "home", "n": 1}).started

    def resume(self, shop):
        assert list(shop.wf.emit("edited", {"page": "home", "n": 2}).started) == [self.run]

    def check(self, shop):
        assert shop.output(self.run) == {"n": 2}


class Deadlines(Kind):
    def fill(self, shop):
        self.run = shop.start(shop.publish("hurried", wait("never"), deadline="PT2H"))

    def check(self, shop):
        ended = shop.harness.assert_failed(self.run, "deadline_exceeded").ended_at
        assert ended - shop.began == timedelta(hours=2)


class Schedules(Kind):
    def fill(self, shop):
        hour = (shop.began.hour + 1) % 24  # a second from now
        shop.publish("daily", trigger={"trigger": "schedule", "cron": f"0 {hour} * * *"})

    def check(self, shop):
        assert shop.wf.instances.count(definition="daily", status="completed") == 1 + LATER.days


class Pauses(Kind):
    def fill(self, shop):
        shop.publish("paused", wait("unpaused"))
        self.runs = [shop.start("paused"), shop.start("paused", owner="late-payer")]
        self.runs.append(shop.start(shop.publish("all-paused", wait("unpaused"))))
        shop.wf.instances.pause(self.runs[0])
        shop.wf.owners.pause("late-payer")
        shop.wf.definitions.pause("all-paused")
        for run in self.runs:
            shop.wf.signal(run, "unpaused")

    def resume(self, shop):
        assert [shop.harness.instance(run).node for run in self.runs] == ["wait"] * 3
        shop.wf.instances.resume(self.runs[0])
        shop.wf.owners.resume("late-payer")
        shop.wf.definitions.resume("all-paused")

    def check(self, shop):
        assert [shop.outcomes(run, "wait") for run in self.runs] == [["received"]] * 3


class Failures(Kind):
    def fill(self, shop):
        shop.publish("failing", node("call", "shop.flaky", retry={"max_attempts": 1}))
        self.retried, self.skipped = shop.start("failing"), shop.start("failing")

    def resume(self, shop):
        assert shop.wf.instances.count(definition="failing", failure="exception") == 2
        shop.wf.instances.retry(self.retried)
        shop.wf.instances.skip(self.skipped, "next")

    def check(self, shop):
        assert shop.outcomes(self.retried, "call") == ["exception", "next"]
        shop.harness.assert_completed(self.skipped, ["start", "call", "done"])


class Versions(Kind):
    """One instance stays on a superseded version, and one was moved to a renamed node."""

    def fill(self, shop):
        shop.publish("moving", delay(), output={"version": 1})
        self.stayed, self.moved = shop.start("moving"), shop.start("moving")
        shop.publish("moving", delay() | {"id": "pause"}, output={"version": 2})
        shop.wf.instances.move(self.moved, to=2, mapping={"rest": "pause"})

    def check(self, shop):
        assert [shop.output(run)["version"] for run in (self.stayed, self.moved)] == [1, 2]


class Listeners(Kind):
    def fill(self, shop):
        self.run = shop.start(shop.publish("withdrawn", wait("never")))
        shop.wf.instances.cancel(self.run, reason="withdrawn")

    def check(self, shop):
        assert shop.heard.count((self.run, "withdrawn")) == 1

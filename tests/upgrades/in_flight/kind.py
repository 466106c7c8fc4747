"""One kind of work in flight. To add one, write a subclass in a module that `KINDS` reads."""

from datetime import timedelta

from tests.support.graphs import node

LATER = timedelta(days=3)


class Kind:
    """What the first two methods set on `self` goes to the others as JSON.

    Those two run on the released commit, so they and this package import only what it has.
    """

    def fill(self, shop):
        """Under the release. The clock stands at `shop.began`, and then moves by a second."""

    def at_the_stop(self, shop):
        """Under the release, after every `fill`. Nothing runs any more."""

    def resume(self, shop):
        """Under today's code, at the time of the stop."""

    def check(self, shop):
        """Under today's code, `LATER`. Every instance must have ended by then."""
        raise NotImplementedError


def ref(path):
    return {"ref": path}


def inputs(**types):
    return {"trigger": "manual", "inputs": [{"name": n, "type": t} for n, t in types.items()]}


def delay(duration="PT1H"):
    return node("rest", "delay", {"for": duration})


def wait(event, **config):
    outcomes = "received timed_out" if "timeout" in config else "received"
    return node("wait", "wait", {"event": event, **config}, outcomes=outcomes)


def user(name):
    return [{"kind": "user", "id": name}]

"""Which faults a seed has, and where they fall."""

from collections import Counter
from datetime import timedelta

from tests.proof.simulation.scheduler import EPOCH

LEASE = 3
CALM_FROM = 40  # seconds, after which nothing more goes wrong
ATTEMPTS = 10  # of every step that does not say otherwise
_MOST = 7  # of those that may cost an attempt
_CLOCK_ERROR = timedelta(milliseconds=10)

AT_COMMIT = ("crash_before_commit", "crash_after_commit", "commit_cut_off", "commit_reply_lost")
AT_PUBLISH = ("crash_before_publish", "crash_after_publish")
AT_EITHER = ("stall_past_lease", "database_outage")
OF_MESSAGES = ("message_lost", "message_repeated", "message_delayed")
KINDS = (*AT_COMMIT, *AT_PUBLISH, *AT_EITHER, *OF_MESSAGES)


class Faults:
    """Each seed leaves out some kinds, so that the others get further than they would in a mix."""

    def __init__(self, scheduler, rng):
        self._scheduler, self._rng = scheduler, rng
        self._kinds = [kind for kind in KINDS if rng.random() < 0.7]
        self._rate = rng.choice([0.01, 0.03, 0.08])
        self._message_rate = rng.choice([0.05, 0.2, 0.5])
        self._left = _MOST
        self.counts, self.crashes = Counter(), []

    def at_commit(self, *, can_wait):
        return self._of_process(AT_COMMIT + AT_EITHER * can_wait)

    def at_publish(self):
        return self._of_process(AT_PUBLISH * 2 + AT_EITHER)

    def of_message(self, *, durable):
        return self._draw(OF_MESSAGES[durable:], self._message_rate)

    def befall(self, kind):
        """For one of `AT_EITHER`."""
        scheduler, process = self._scheduler, self._scheduler.process
        if kind == "database_outage":
            process.cut_off_until = scheduler.now + LEASE * self._rng.uniform(0.1, 2)
            self._note_crash(process.cut_off_until)
        elif kind == "stall_past_lease":
            process.frozen_until = scheduler.now + LEASE * self._rng.uniform(1.1, 3)
            self._note_crash(process.frozen_until)
            scheduler.sleep()

    def _note_crash(self, until):
        if self._scheduler.process.name.startswith("worker"):
            began, ended = (EPOCH + timedelta(seconds=at) for at in (self._scheduler.now, until))
            self.crashes.append((began, ended + _CLOCK_ERROR))

    def _of_process(self, kinds):
        idle = self._scheduler.process.name == "sweeper"  # most of whose commits change nothing
        kind = self._draw(kinds, self._rate / (1 + 2 * idle)) if self._left else None
        self._left -= bool(kind)
        if kind and kind.startswith("crash"):
            self._note_crash(self._scheduler.now)
        return kind

    def _draw(self, kinds, rate):
        if self._rng.random() >= rate or self._scheduler.now > CALM_FROM:
            return None
        possible = [kind for kind in kinds if kind in self._kinds]
        if kind := possible and self._rng.choice(possible):
            self.counts[kind] += 1
        return kind or None

"""The faults. Each calls `strike` just before it falls, and returns once work has recovered.

One that returns False has hit nothing, and is not counted.
"""

import math
import os
import signal
import threading
import time
from contextlib import closing, nullcontext

import redis

from tests.fleet.waiting import PATIENCE, until

from . import steps
from .load import WAVE
from .site import BACKOFF, BEATS, LEASE, POOL, SKEWED
from .transactions import OpenTransaction

RERUN_BOUND = LEASE + BACKOFF + 2
RESUME_BOUND = 10
SILENT_POSTGRES_BOUND = 20
SILENT_REDIS_BOUND = 40  # whose time limits are not shortened here
CUT_TABLES = [
    f"stepwell_{name}" for name in ("step_runs", "effects", "instances", "events", "outbox")
]


class _Hostage:
    """An instance whose handler is running in a known process, and stays until it is let go."""

    def __init__(self, run):
        self._site, self._file = run.site, run.site.calls(from_now=True)
        self._calls = []
        self._id = run.load.probe(run.random.choice(["hold", "async-hold"]))
        until(self._read, "a handler that holds")
        run.strike()
        self._before = len(self._read())
        self.pid = self._calls[-1].pid
        self.worker = self._site.worker_of(self.pid)

    def _read(self):
        self._calls += [call for call in steps.calls(self._file) if call.instance == self._id]
        return self._calls

    def let_go(self):
        self._site.open_gate(self._id)

    def has_run_again(self):
        return len(self._read()) > self._before

    def close(self):
        self._file.close()


def _kill(run, slots, how):
    with closing(_Hostage(run)) as hostage:
        began = time.monotonic()
        with run.crashing(slots):
            how(hostage)
        hostage.let_go()
        until(hostage.has_run_again, "the killed step's next attempt")
        run.note(time.monotonic() - began, RERUN_BOUND)


def kill_child(run):
    _kill(run, 1, lambda hostage: os.kill(hostage.pid, signal.SIGKILL))


def kill_worker(run):
    _kill(run, POOL, lambda hostage: run.site.launch(hostage.worker))


def die_in_step(run):
    """A quick handler with one attempt kills its process, amid a backlog of the same step."""
    run.strike()
    with run.crashing(1):
        fatal = run.load.probes(["single"] * 40 + ["fatal"] + ["single"] * 10)[40]
        until((run.site.folder / "gates" / fatal).exists, "the fatal call")
    run.recover()


def freeze(run):
    """A pool process or a whole worker, until its step has run elsewhere."""
    with closing(_Hostage(run)) as hostage:
        target = run.random.choice([hostage.pid, -os.getpgid(hostage.pid)])
        with run.crashing(1 if target > 0 else POOL):
            os.kill(target, signal.SIGSTOP)
            # It may have stopped with SQLite's lock, which the others need.
            latest = math.inf if run.site.cluster else time.monotonic() + RERUN_BOUND
            hostage.let_go()
            time.sleep(LEASE)
            until(lambda: hostage.has_run_again() or time.monotonic() > latest, "the step's rerun")
            os.kill(target, signal.SIGCONT)
    run.recover()


def kill_beat(run):
    run.strike()
    run.site.launch(run.random.choice(BEATS))
    run.recover()


def jump_clock(run):
    site = run.site
    with site.calls(from_now=True) as file:
        run.strike()
        site.clock.jump()
        members = site.processes[SKEWED].members()

        def has_worked_by_it():
            run.load.probe("quick")
            calls = [call for call in steps.calls(file) if call.pid in members]
            return any(abs(call.clock_error - site.clock.error) < 60 for call in calls)

        until(has_worked_by_it, "a step on the worker whose clock has jumped")
    run.recover()


def flush_redis(run):
    run.strike()
    with redis.Redis.from_url(run.site.broker.url) as client:
        client.flushall()
    run.load.may_have_lost_messages()
    run.recover()


def purge_queue(run):
    with run.site.wf.celery.connection_for_write() as connection:
        channel, latest = connection.default_channel, time.monotonic() + 2 * WAVE
        run.strike()
        while not (purged := channel.queue_purge("stepwell")) and time.monotonic() < latest:
            time.sleep(0.01)
    if not purged:
        return False
    run.load.may_have_lost_messages()
    run.recover()
    return True


def restart_redis(run):
    run.strike()
    run.site.broker.stop()
    run.stay_down()
    run.site.broker.start()
    run.load.may_have_lost_messages()
    run.recover()


def restart_rabbitmq(run):
    """It must keep every message that it has confirmed, so the producer repeats none."""
    run.strike()
    run.site.broker.stop(hard=True)
    run.stay_down()
    run.site.broker.start()
    run.recover()


def crash_postgres(run):
    primary = run.site.cluster.primary
    run.strike()
    primary.stop(hard=True)
    run.stay_down()
    primary.start()
    run.recover()


def read_only(run):
    run.strike()
    run.site.cluster.read_only(True)
    run.stay_down()
    run.site.cluster.read_only(False)
    run.recover()


def fail_over(run):
    """The old primary has crashed, or is read-only and keeps its connections."""
    cluster = run.site.cluster
    cluster.add_standby()
    run.strike()
    if run.random.random() < 0.5:
        cluster.primary.stop(hard=True)
    else:
        cluster.read_only(True)
    with closing(cluster.promote()) as old:
        if run.setup == "pgbouncer":  # or the pooler would keep its connections to it
            old.stop()
        run.recover()


def cut_commits(run):
    """By itself. In a long run most of these fall on top of another fault."""
    run.strike()
    latest = time.monotonic() + WAVE
    until(lambda: run.new_cuts() == len(CUT_TABLES) or time.monotonic() > latest)
    if not run.new_cuts():
        return False
    run.recover()
    return True


def _silence(run, proxy, crashing, bound):
    """It counts if a request went unanswered, and is over when every such caller has given up.

    One `once()` has its transaction open as it begins, and so holds the effect's key.
    """
    site, paying = run.site, run.load.probe("slow-pay")
    until((site.folder / "gates" / f"{paying}.paying").exists, "a transaction in once()")
    run.strike()
    began, rescue = time.monotonic(), threading.Timer(PATIENCE, proxy.end_silence)
    rescue.start()  # our own calls would hang as well
    try:
        with crashing:
            proxy.go_silent()
            site.open_gate(paying)
            run.wait_for_progress()
            until(lambda: site.have_ended(paying), "the end of the step that was in once()")
            until(lambda: not any(proxy.unanswered), "the end of the calls that got no answer")
        assert time.monotonic() - began < PATIENCE, "work went on only when the silence ended"
        if not proxy.unanswered:
            return False
    finally:
        rescue.cancel()
        proxy.end_silence()
    run.recover(bound, since=began)
    return True


def silence_postgres(run):
    return _silence(
        run, run.site.cluster.proxy, run.crashing(run.site.pool_size), SILENT_POSTGRES_BOUND
    )


def silence_redis(run):
    return _silence(run, run.site.broker_proxy, nullcontext(), SILENT_REDIS_BOUND)


def hold_instances(run):
    """Timed twice: all else must go on while the transaction is open, and the rest after it."""
    with closing(OpenTransaction(run.site, run.load)) as transaction:
        run.strike()
        transaction.hold_children()
        transaction.hold_expired()
        transaction.hold_running()
        began = time.monotonic()
        others = [transaction.expire_another(), run.load.probe("timer")]
        run.wait_for_progress(but=transaction.held)
        until(lambda: run.site.have_ended(*others), "a timer and a deadline, past the locked rows")
        meanwhile = time.monotonic() - began
        if has_bitten := transaction.has_bitten():
            run.stay_down()
        afterwards = transaction.end(commit=run.random.random() < 0.7)
    if has_bitten:
        run.note(max(meanwhile, afterwards), RESUME_BOUND)
    return has_bitten


def fill_disk(run):
    """It counts once the database has said so. PostgreSQL stops if it cannot write its log."""
    site = run.site
    words = "No space left on device" if site.cluster else "database or disk is full"
    # Our own process is not on this disk, and would make room for the others in SQLite's log.
    copy_on_write = not site.cluster or run.random.random() < 0.3
    run.strike()
    before, latest = site.times_said(words), time.monotonic() + 2 * WAVE
    site.disk.fill(copy_on_write=copy_on_write)
    try:
        until(lambda: site.times_said(words) > before or time.monotonic() > latest)
        if has_bitten := site.times_said(words) > before:
            run.stay_down()
    finally:
        site.disk.free()
    if site.cluster and copy_on_write:
        site.cluster.primary.stop(hard=True)
    if site.cluster:
        site.cluster.primary.start()
    if has_bitten:
        run.recover()
    return has_bitten


def black_out(run):
    """Every process is killed at once, with PostgreSQL and Redis if they are there."""
    site = run.site
    run.strike()
    with run.crashing(site.pool_size):
        site.kill_all()
    if site.cluster:
        site.cluster.primary.stop(hard=True)
        site.cluster.primary.start()
    if run.has_redis:
        site.broker.stop()
        site.broker.start()
        run.load.may_have_lost_messages()
    site.launch_all()
    site.wait_until_staffed()
    run.recover()


# How often each falls on each set-up, in a run of the full size.
_PROCESSES = {kill_child: 10, kill_worker: 7, freeze: 6, kill_beat: 6, black_out: 5}
_PROCESSES |= {die_in_step: 4, fill_disk: 6}
_POSTGRES = {crash_postgres: 9, read_only: 9, fail_over: 7, jump_clock: 9, cut_commits: 52}
_POSTGRES |= {silence_postgres: 6, hold_instances: 6}
_REDIS = {flush_redis: 18, restart_redis: 12}
PLANS = {
    "redis": _PROCESSES | _POSTGRES | _REDIS | {kill_child: 20, silence_redis: 6},
    "rabbitmq": _PROCESSES | _POSTGRES | {restart_rabbitmq: 20, purge_queue: 10},
    "pgbouncer": _PROCESSES | _POSTGRES | _REDIS,
    "embedded": _PROCESSES | {purge_queue: 12},
}
LOADS = {"redis": 38, "rabbitmq": 26, "pgbouncer": 29, "embedded": 7}  # shares of the instances
LOSE_MESSAGES = (flush_redis, purge_queue, restart_redis, black_out)
TIMED_BY_A_RERUN = (kill_child, kill_worker)
NEVER_WITH_CUTS = (*TIMED_BY_A_RERUN, hold_instances)

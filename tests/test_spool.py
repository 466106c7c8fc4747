import os
import signal
import stat
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from celery import Celery
from kombu import Connection, Exchange, Queue
from kombu.exceptions import OperationalError

from stepwell.tasks.brokers.spool import register, spool_url
from tests.support.servers import free_port

register()

TINY_APP = """
import os, time
from pathlib import Path
from celery import Celery
from stepwell.tasks.brokers.spool import register

register()
app = Celery(broker=os.environ["SPOOL"])
app.conf.update(
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    worker_prefetch_multiplier=1,
    worker_lost_wait=0.1,
)

@app.task(name="note")
def note(name, hang_once=False):
    first = not Path(name).exists()
    with open(name, "a") as notes:
        print(os.getpid(), time.time(), file=notes)
    if hang_once and first:
        time.sleep(60)
"""

PRELUDE = """
import os, sys, time
from kombu import Connection, Exchange, Queue
from stepwell.tasks.brokers.spool import register

register()
connection = Connection(os.environ["SPOOL"])
channel = connection.channel()
"""


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"{check} stayed false"
        time.sleep(0.005)
    return result


class Site:
    """A spool in an awkwardly named folder, and the processes that use it."""

    def __init__(self, home):
        self.home = home
        self.folder = home / "état 100%25 #1?;+" / "spool"
        self.url = spool_url(self.folder)
        self.app = Celery(broker=self.url, set_as_current=False)
        self.processes = []
        (home / "tiny.py").write_text(TINY_APP)

    def run(self, *arguments, **options):
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.home,
            env={**os.environ, "SPOOL": self.url},
            start_new_session=True,
            **options,
        )
        self.processes.append(process)
        return process

    def script(self, source):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return self.run("-u", "-c", PRELUDE + source, **pipes)

    def celery(self, *arguments):
        return self.run("-m", "celery", "-A", "tiny", *arguments)

    def worker(self, name="one", *arguments):
        return self.celery("worker", "--concurrency=1", f"--hostname={name}@test", *arguments)

    def send(self, name, **kwargs):
        self.app.send_task("note", [name], kwargs)

    def notes(self, name, count=1):
        """Wait for that many runs of a task, and give the process id and time of each."""
        path = self.home / name
        eventually(lambda: path.exists() and path.read_text().count("\n") >= count)
        lines = map(str.split, path.read_text().splitlines())
        return [(int(pid), float(when)) for pid, when in lines]

    def files(self, pattern):
        return sorted(self.folder.glob(pattern))

    def messages(self):
        return self.files("queues/*/*") + self.files("taken/*")

    def close(self):
        self.app.close()
        for process in self.processes:
            with process, suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def connection(site):
    with Connection(site.url) as connection:
        yield connection


def put(connection, body, queue="jobs", **options):
    connection.Producer().publish(body, routing_key=queue, **options)


def get(connection, queue="jobs", no_ack=False):
    return connection.default_channel.basic_get(queue, no_ack=no_ack)


def drain(connection, queue="jobs"):
    return [message.payload for message in iter(lambda: get(connection, queue, True), None)]


def size(connection, queue="jobs"):
    return connection.default_channel.queue_declare(queue).message_count


def test_messages_leave_in_the_order_they_were_sent(site, connection):
    for number in range(20):
        put(connection, number)
    assert drain(connection) == list(range(20))
    assert site.messages() == []


def test_the_folder_is_made_on_first_use_and_is_private(site, connection):
    assert not site.folder.parent.exists()
    put(connection, "secret")
    made = [site.folder.parent, *site.folder.parent.rglob("*")]
    assert site.messages()[0] in made
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o700, 0o600}


@pytest.mark.parametrize("url", ["spool://", "spool:///", "spool://relative/folder"])
def test_a_url_without_an_absolute_folder_is_refused(url):
    with pytest.raises(ValueError, match="absolute folder"):
        Connection(url).connect()


def test_a_connection_names_its_folder_without_warnings(site, connection, caplog):
    put(connection, "work")
    with Connection(connection.as_uri()) as again:
        assert drain(again) == ["work"]
    assert caplog.records == []


def test_a_folder_that_cannot_be_written_fails_like_a_broker_that_is_down(site):
    site.folder.parent.write_text("a file where the folder should be")
    with pytest.raises(OperationalError):
        site.app.send_task("note", retry_policy={"max_retries": 0})


def test_no_name_reaches_outside_the_folder_or_into_another_queue(site, connection):
    names = ["..", "../../../out", str(site.home / "out"), "a/b", "a_b", "A_b", "~\0", "é" * 400]
    for name in names:
        queue = Queue(name, Exchange(name), routing_key="key")
        put(connection, name, "key", exchange=queue.exchange, declare=[queue])
    assert len(site.files("queues/*/*")) == len(site.files("exchanges/*/*")) == len(names)
    assert set(site.home.iterdir()) == {site.home / "tiny.py", site.folder.parent}
    assert [drain(connection, name) for name in names] == [[name] for name in names]


def test_a_message_stays_on_disk_until_it_is_acknowledged(site, connection):
    put(connection, "work")
    message = get(connection)
    assert get(connection) is None
    assert len(site.messages()) == 1
    message.ack()
    assert site.messages() == []


def test_a_rejected_message_returns_only_if_requeued(site, connection):
    put(connection, "work")
    first = get(connection)
    first.reject(requeue=True)
    second = get(connection)
    assert second.payload == "work"
    assert [m.delivery_info["redelivered"] for m in (first, second)] == [False, True]
    second.reject()
    assert site.messages() == []


def test_a_message_that_is_always_requeued_does_not_starve_the_rest(connection):
    put(connection, "stuck")
    put(connection, "next")
    get(connection).reject(requeue=True)
    assert get(connection).payload == "next"


def test_closing_a_connection_hands_back_its_messages(site, connection):
    put(connection, "work")
    with Connection(site.url) as other:
        assert get(other).payload == "work"
    assert drain(connection) == ["work"]


def test_size_and_purge_count_the_ready_messages_of_one_queue(connection):
    for queue in ["jobs", "jobs", "jobs", "jobs.other"]:
        put(connection, "work", queue)
    get(connection)
    assert size(connection) == 2
    assert connection.default_channel.queue_purge("jobs") == 2
    assert (get(connection), size(connection), size(connection, "jobs.other")) == (None, 0, 1)


def test_only_persistent_messages_are_synced_with_their_folder(connection, monkeypatch):
    put(connection, "makes the folders")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(stat.S_IFMT(os.fstat(fd).st_mode)))
    put(connection, "transient", delivery_mode=1)
    assert synced == []
    put(connection, "persistent")
    assert synced == [stat.S_IFREG, stat.S_IFDIR]


def test_an_unreadable_message_is_set_aside(site, connection, caplog):
    put(connection, "damaged")
    put(connection, "whole")
    site.messages()[0].write_text('{"body":')
    assert drain(connection) == ["whole"]
    (kept,) = site.files("unreadable/*")
    assert str(kept) in caplog.text


def test_a_backlog_is_listed_once(site, connection, monkeypatch):
    put(connection, "work")
    (original,) = site.messages()
    for number in range(19_999):
        original.with_name(f"{original.name}{number}").hardlink_to(original)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path)) or scandir(path))
    assert [get(connection, no_ack=True).payload for _ in range(500)] == ["work"] * 500
    assert listed.count(original.parent) == 1


@pytest.mark.slow
def test_racing_processes_lose_no_binding_and_take_each_message_once(site, connection):
    racers = [
        site.script(f"""
print("ready"); input()
for n in range(25):
    Queue("racer{racer}", Exchange(f"news{{n}}", "fanout"))(channel).declare()
    connection.Producer().publish({racer} * 25 + n, routing_key="jobs", delivery_mode=1)
while message := channel.basic_get("jobs", no_ack=True):
    print(message.payload)
""")
        for racer in range(4)
    ]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 4
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert sorted(int(line) for racer in racers for line in racer.stdout) == list(range(100))
    for number in range(25):
        news = Exchange(f"news{number}", "fanout")
        put(connection, number, exchange=news, declare=[news], delivery_mode=1)
    assert [drain(connection, f"racer{racer}") for racer in range(4)] == [list(range(25))] * 4


@pytest.mark.slow
def test_a_message_returns_when_its_holder_dies_though_a_forked_child_lives(site, connection):
    put(connection, "work")
    holder = site.script("""
channel.basic_get("jobs")
if not os.fork():
    print("forked")
time.sleep(60)
""")
    assert holder.stdout.readline() == "forked\n"
    assert get(connection) is None
    holder.kill()
    assert eventually(lambda: get(connection), seconds=10).payload == "work"


def test_a_temporary_queue_ends_with_its_connection(site, connection):
    news = Exchange("news", "fanout")
    with Connection(site.url) as listener:
        Queue("listener", news, auto_delete=True)(listener).declare()
        put(connection, "heard", exchange=news, declare=[news])
        assert size(listener, "listener") == 1
    put(connection, "unheard", exchange=news)
    assert site.messages() == site.files("exchanges/*/*") == []


@pytest.mark.fleet
def test_a_worker_is_prompt_when_idle_and_does_not_stall_between_tasks(site):
    worker = psutil.Process(site.worker().pid)
    for _ in range(100):
        site.send("backlog")
    times = [when for _, when in site.notes("backlog", 100)]
    # A pause between tasks would lengthen every gap; a busy machine lengthens only some.
    assert statistics.quantiles(b - a for a, b in pairwise(times))[0] < 0.02
    assert len(times) == 100

    delays, cpu = [], 0.0
    for number in range(9):
        before = sum(worker.cpu_times()[:2])
        time.sleep(0.2)
        cpu += sum(worker.cpu_times()[:2]) - before
        sent = time.time()
        site.send(f"idle{number}")
        delays.append(site.notes(f"idle{number}")[0][1] - sent)
    assert statistics.median(delays) < 0.1
    assert cpu < 0.2
    eventually(lambda: not site.messages())


@pytest.mark.parametrize("victim", ["worker", "child"])
@pytest.mark.fleet
def test_a_task_runs_again_after_kill_9(site, victim):
    worker = site.worker()
    site.send("slow", hang_once=True)
    ((child, _),) = site.notes("slow")
    if victim == "worker":
        worker.kill()
        site.worker()
    else:
        os.kill(child, signal.SIGKILL)
    assert site.notes("slow", 2)[1][0] != child
    eventually(lambda: not site.messages())


@pytest.mark.fleet
def test_flower_sees_every_worker_and_leaves_no_queue_when_killed(site):
    port = free_port()
    flower = site.celery("flower", "--address=127.0.0.1", f"--port={port}")
    site.worker("one", "--task-events")
    site.worker("two", "--task-events")
    eventually(lambda: len(site.app.control.ping(timeout=0.5, limit=2)) == 2)
    eventually(lambda: site.files("exchanges/celeryev*/*"))
    site.send("seen")

    def metrics():
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/metrics", timeout=5) as page:
            return page.read().decode()
        return ""

    eventually(lambda: 'task="note",type="task-succeeded"' in metrics())
    flower.kill()
    flower.wait()
    site.send("unseen")
    site.notes("unseen")
    eventually(lambda: not site.files("exchanges/celeryev*/*"))
    assert site.files("queues/celeryev*/*") == []

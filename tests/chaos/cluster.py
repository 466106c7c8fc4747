"""PostgreSQL behind one address, which can crash, fill its disk, turn read-only and fail over."""

import subprocess
import time
from contextlib import ExitStack

import psycopg

from tests.fleet.waiting import until
from tests.support.servers import HOST, Postgres

from .proxy import Proxy


class OnDisk(Postgres):
    def __init__(self, disk):
        super().__init__()
        self._disk = disk

    def _environment(self):
        return super()._environment() | self._disk.holding(self._data)


class Standby(OnDisk):
    ready_line = "database system is ready to accept"

    def __init__(self, primary):
        super().__init__(primary._disk)
        self._primary = primary

    def _create_cluster(self):
        backup = self._executable.resolve().with_name("pg_basebackup")
        options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "--write-recovery-conf"]
        subprocess.run(
            [backup, *options, "--dbname", self._primary.url, "--pgdata", self._data],
            cwd=self._folder,
            check=True,
            **self._account(),
        )


class Cluster:
    def __init__(self, disk):
        with ExitStack() as stack:
            self.primary = stack.enter_context(OnDisk(disk))
            self.proxy = Proxy(self.primary.port)
            stack.callback(self.proxy.close)
            _set(self.primary, "wal_keep_size", "256MB")
            self._stack = stack.pop_all()
        self.url = f"postgresql://postgres@{HOST}:{self.proxy.port}/postgres"
        self._standby = None

    def close(self):
        self._stack.close()

    def read_only(self, on):
        """Connections stay open. Returns when no transaction from before can still write."""
        _set(self.primary, "default_transaction_read_only", "on" if on else "off")
        since = _ask(self.primary, "SELECT now()")
        older = (
            "SELECT count(*) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND xact_start < %s"
        )
        until(lambda: not (on and _ask(self.primary, older, since)), "the end of old transactions")

    def add_standby(self):
        """Returns when it has all that was committed, and every commit waits for it."""
        self._standby = self._stack.enter_context(Standby(self.primary))
        _set(self.primary, "synchronous_standby_names", "*")
        synchronous = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"
        until(lambda: _ask(self.primary, synchronous), "a synchronous standby")
        _ask(self.primary, "SELECT pg_logical_emit_message(true, 'chaos', '')")  # such a commit

    def promote(self):
        """Lead the address to the standby. Gives the old primary, which is left as it is."""
        assert _ask(self._standby, "SELECT pg_promote()")
        old, self.primary, self._standby = self.primary, self._standby, None
        self.proxy.lead_to(self.primary.port)
        return old


def _set(server, name, value):
    _ask(server, f"ALTER SYSTEM SET {name} = '{value}'")
    _ask(server, "SELECT pg_reload_conf()")
    until(lambda: _ask(server, f"SHOW {name}") == value, f"{name} = {value}")
    time.sleep(0.05)  # the signal goes to the open sessions one by one


def _ask(server, statement, *values):
    with psycopg.connect(server.url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchone()[0] if cursor.description else None

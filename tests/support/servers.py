"""Throwaway PostgreSQL and Redis servers on free loopback ports, for tests and benchmarks."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import psycopg
from psycopg import sql

HOST = "127.0.0.1"
TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "bin"
PATIENCE = 60.0

# Below the ranges that systems give to outgoing connections, one of which could otherwise take
# a server's port while it is stopped.
PORTS = range(20_000, 32_000)

# Its input closes when our process ends, even by SIGKILL. The last line is the live server's id.
JANITOR = """
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -s "$1" "$pid"; sleep 2; fi
rm -rf "$2"
"""


class ServerError(RuntimeError):
    """A server is not installed or would not start."""


def free_port() -> int:
    """A loopback port that nothing is bound to at this moment."""
    for _ in range(1000):
        port = secrets.choice(PORTS)
        if _is_free(port):
            return port
    raise ServerError(f"no free port from {PORTS.start} to {PORTS.stop}")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def find_program(name: str) -> Path | None:
    """Look on PATH, in Debian's folders (the newest PostgreSQL first) and in `.tools/`."""
    debian = sorted(
        Path("/usr/lib/postgresql").glob("[0-9]*/bin"),
        key=lambda folder: float(folder.parent.name),
        reverse=True,
    )
    # Debian's rabbitmq-server on PATH is a wrapper that takes the system's account and files.
    folders = ["/usr/lib/rabbitmq/bin", *os.get_exec_path(), "/usr/sbin", *map(str, debian)]
    folders.append(str(TOOLS))
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


class Server(ABC):
    """A server with its own port and folder. Leaving the `with` block removes both."""

    program: ClassVar[str]
    ready_line: ClassVar[str]
    abort_signal: ClassVar[signal.Signals]
    runs_as_root: ClassVar[bool] = True

    def __init__(self) -> None:
        found = find_program(self.program)
        if found is None:
            raise ServerError(f"{self.program} is not installed; `make servers` installs it")
        self.port = free_port()
        self._executable = found
        self._has_run = False
        self._process: subprocess.Popen[bytes] | None = None
        self._folder = Path(tempfile.mkdtemp(prefix=f"stepwell-{found.name}-"))
        self._log = self._folder / "log"
        if account := self._account():
            os.chown(self._folder, account["user"], account["group"])
        self._janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, "janitor", self.abort_signal.name[3:], self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def start(self) -> None:
        """Return once the server takes connections. A restart keeps the port."""
        if self._process is not None and self._process.poll() is None:
            return
        while not self._launch():
            lost_the_port = not self._has_run and not _is_free(self.port)
            if not lost_the_port:
                raise ServerError(f"{self.program} did not start:\n{self.log()}")
            self.port = free_port()
        self._has_run = True

    def close(self) -> None:
        """Stop the server for good and delete its files."""
        self._end(self.abort_signal)
        self._janitor.kill()
        self._janitor.__exit__(None, None, None)
        shutil.rmtree(self._folder, ignore_errors=True)

    def log(self) -> str:
        """What the server has printed since it last started."""
        return self._log.read_text(errors="replace")

    @abstractmethod
    def _arguments(self) -> list[str]: ...

    def _environment(self) -> dict[str, str]:
        return {**os.environ, "LC_ALL": "C"}

    def _account(self) -> dict[str, Any]:
        """The `Popen` keywords that choose the server's user."""
        if self.runs_as_root or os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _launch(self) -> bool:
        with self._log.open("wb") as log:
            self._process = process = subprocess.Popen(
                [self._executable, *self._arguments()],
                cwd=self._folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._account(),
            )
        self._tell_janitor(str(process.pid))
        # The log is read because a connection could be answered by a stranger on the same port.
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            if self.ready_line in self.log():
                return True
            time.sleep(0.01)
        self._end(self.abort_signal)
        return False

    def _end(self, how: signal.Signals) -> None:
        if self._process is None:
            return
        self._process.send_signal(how)
        try:
            self._process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None
        self._tell_janitor("")

    def _tell_janitor(self, pid: str) -> None:
        assert self._janitor.stdin is not None
        self._janitor.stdin.write(f"{pid}\n".encode())
        self._janitor.stdin.flush()


class Redis(Server):
    """Keeps nothing on disk, so it restarts empty."""

    program = "redis-server"
    ready_line = "Ready to accept connections"
    abort_signal = signal.SIGKILL

    @property
    def url(self) -> str:
        return f"redis://{HOST}:{self.port}/0"

    def stop(self) -> None:
        self._end(signal.SIGKILL)

    def _arguments(self) -> list[str]:
        return ["--bind", HOST, "--port", str(self.port), "--save", "", "--appendonly", "no"]


class Postgres(Server):
    """Keeps its data over a restart. `durable=False` trades fsync for speed."""

    program = "postgres"
    ready_line = "database system is ready to accept connections"
    abort_signal = signal.SIGQUIT
    runs_as_root = False

    def __init__(self, durable: bool = True) -> None:
        super().__init__()
        self.durable = durable
        self._data = self._folder / "data"

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def start(self) -> None:
        if not self._data.exists():
            self._create_cluster()
        super().start()

    def stop(self, hard: bool = False) -> None:
        """Drop every connection and stop; `hard` skips the checkpoint, as a crash would."""
        self._end(signal.SIGQUIT if hard else signal.SIGINT)

    def create_database(self, copy_of: str | None = None) -> str:
        """Make a database, empty or like the one at that URL, and give its URL."""
        name = f"scratch_{secrets.token_hex(6)}"
        template = urlsplit(copy_of).path[1:] if copy_of else "template1"
        self._administer("create database {} template {}", name, template)
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        """Drop a database, ending any session that is still in it."""
        self._administer("drop database if exists {} with (force)", urlsplit(url).path[1:])

    def _url_of(self, database: str) -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def _administer(self, statement: str, *databases: str) -> None:
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, databases)))

    def _create_cluster(self) -> None:
        initdb = self._executable.resolve().with_name("initdb")
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        try:
            result = subprocess.run(
                [initdb, *options, "--no-sync", self._data],
                cwd=self._folder,
                capture_output=True,
                text=True,
                **self._account(),
            )
        except PermissionError as error:
            raise ServerError(
                f"under root, PostgreSQL runs as nobody, who must be able to reach {initdb}"
            ) from error
        if result.returncode:
            raise ServerError(f"initdb failed:\n{result.stderr}")

    def _arguments(self) -> list[str]:
        durable = "on" if self.durable else "off"
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": durable,
            "synchronous_commit": durable,
            "full_page_writes": durable,
        }
        return ["-D", str(self._data), *(f"--{name}={value}" for name, value in settings.items())]

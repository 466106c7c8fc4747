"""A throwaway PgBouncer that pools by transaction."""

import signal
from urllib.parse import urlsplit

from .servers import HOST, Server


class PgBouncer(Server):
    """Stands before every database of the server at `port`, for the user postgres."""

    program = "pgbouncer"
    ready_line = "process up"
    abort_signal = signal.SIGKILL
    runs_as_root = False

    def __init__(self, port: int, **settings: object) -> None:
        super().__init__()
        self._behind = port
        self._settings = settings

    def through(self, url: str) -> str:
        """The same database's URL, by way of the pooler."""
        return urlsplit(url)._replace(netloc=f"postgres@{HOST}:{self.port}").geturl()

    def stop(self) -> None:
        self._end(signal.SIGKILL)

    def _arguments(self) -> list[str]:
        settings = {
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "max_client_conn": 500,
            "log_connections": 0,
            "log_disconnections": 0,
        } | self._settings
        lines = ["[databases]", f"* = host={HOST} port={self._behind} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        file = self._folder / "pgbouncer.ini"
        file.write_text("\n".join(lines) + "\n")
        return [str(file)]

"""A throwaway RabbitMQ that shares no port, name or file with one that the system runs."""

import os
import signal

from .servers import HOST, Server, free_port


class _PortMapper(Server):
    """Erlang's epmd. Without one of our own, the node would leave a daemon behind."""

    program = "epmd"
    ready_line = "epmd running"
    abort_signal = signal.SIGKILL

    def _arguments(self) -> list[str]:
        return ["-d", "-address", HOST, "-port", str(self.port)]


class RabbitMQ(Server):
    """Keeps its durable queues over a restart. It takes several seconds to start."""

    program = "rabbitmq-server"
    ready_line = "Server startup complete"
    abort_signal = signal.SIGKILL

    def __init__(self) -> None:
        super().__init__()
        self._mapper = _PortMapper()

    @property
    def url(self) -> str:
        return f"amqp://guest:guest@{HOST}:{self.port}//"

    def start(self) -> None:
        self._mapper.start()
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.port}",
            "distribution.listener.interface": HOST,
        }
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        (self._folder / "rabbitmq.conf").write_text(lines)
        super().start()

    def stop(self, hard: bool = False) -> None:
        self._end(signal.SIGKILL if hard else signal.SIGTERM)

    def close(self) -> None:
        super().close()
        self._mapper.close()

    def _arguments(self) -> list[str]:
        return ["-noinput"]

    def _environment(self) -> dict[str, str]:
        files = {
            "CONF_ENV_FILE": "rabbitmq-env.conf",
            "CONFIG_FILE": "rabbitmq.conf",
            "CONFIG_FILES": "conf.d",
            "ADVANCED_CONFIG_FILE": "advanced.config",
            "ENABLED_PLUGINS_FILE": "enabled_plugins",
            "MNESIA_BASE": "data",
            "LOG_BASE": "logs",
        }
        return {f"RABBITMQ_{name}": str(self._folder / file) for name, file in files.items()} | {
            "PATH": os.pathsep.join([str(self._executable.parent), *os.get_exec_path()]),
            "HOME": str(self._folder),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._mapper.port),
            "RABBITMQ_NODENAME": f"stepwell{self._mapper.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
            "RABBITMQ_ALLOW_INPUT": "1",  # so the script becomes the server, and signals reach it
        }

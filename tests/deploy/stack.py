"""The services of compose.yaml as processes of this machine. Only their addresses are changed."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from graphlib import TopologicalSorter

import psycopg

from tests.fleet.processes import LocalProcess
from tests.fleet.waiting import until
from tests.support.servers import HOST, Postgres, Redis, free_port

from .tools import attempt, run


class ComposedRedis(Redis):
    def compose(self, service):
        self._options = service["command"][1:]

    def _arguments(self):
        return [*self._options, "--bind", HOST, "--port", str(self.port)]


class ComposedPostgres(Postgres):
    """Set up as the image's entry point does it."""

    def compose(self, service):
        self._service = service

    def _create_cluster(self):
        variables, password = self._service["environment"], self._folder / "password"
        password.write_text(variables["POSTGRES_PASSWORD"])
        password.chmod(0o644)  # in a folder that only the server's user can enter
        options = ["--username=postgres", f"--pwfile={password}", "--encoding=UTF8", "--no-sync"]
        options += shlex.split(variables["POSTGRES_INITDB_ARGS"])
        initdb = self._executable.resolve().with_name("initdb")
        run(initdb, *options, self._data, cwd=self._folder, **self._account())

    def run_scripts(self):
        variables = self._service["environment"]
        variables = variables | {"PGPASSWORD": variables["POSTGRES_PASSWORD"]}
        for volume in self._service["volumes"]:
            if volume["target"].startswith("/docker-entrypoint-initdb.d/"):
                script = f"--file={volume['source']}"
                run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", script, self.url, env=variables)

    def _arguments(self):
        return [*super()._arguments(), *self._service["command"][1:]]

    def refuses(self, user):
        try:
            psycopg.connect(self.url, user=user, password="guess").close()
        except psycopg.OperationalError as error:
            return "password authentication failed" in str(error)
        return False


class Stack(ExitStack):
    def __init__(self, services, image, folder):
        super().__init__()
        self._written, self._image, self._folder = services, image, folder
        self._ports = {}
        self.services, self.processes = {}, {}

    def up(self):
        self.postgres, self.redis = ComposedPostgres(), ComposedRedis()
        for name, server, port in (("postgres", self.postgres, 5432), ("redis", self.redis, 6379)):
            self.callback(server.close)
            server.compose(self._written[name])
            server.start()
            self._ports[None, port] = server.port
        self.postgres.run_scripts()
        self.services = {name: self._localised(name) for name in self._written}

        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    self.wait_until_healthy(other)
                else:
                    assert self.processes[other].wait() == 0, self.processes[other].logs()
            if "build" in self.services[name]:
                self.start(name)

    def start(self, name):
        command, variables = self.services[name]["command"], self._environment(name)
        process = LocalProcess(
            name, command, self._image.workdir, variables, module=None, logs=self._folder
        )
        self.callback(process.teardown)
        self.callback(lambda: print(f"--- {name}\n{process.logs()}"))  # shown after a failure
        self.processes[name] = process

    def execute(self, name, *command):
        """As `docker compose exec`."""
        return subprocess.run(
            command,
            cwd=self._image.workdir,
            env=self._environment(name),
            capture_output=True,
            text=True,
        )

    def is_healthy(self, name):
        service = self.services[name]
        form, *command = service["healthcheck"]["test"]
        assert form == "CMD"
        if "build" in service:
            return self.execute(name, *command).returncode == 0
        return attempt(*command, env=service["environment"]).returncode == 0

    def wait_until_healthy(self, name):
        until(lambda: self.is_healthy(name), f"a healthy {name}")

    def port(self, name, written):
        """Where the service's port is on this machine."""
        return self._ports.get((None, written)) or self._ports[name, written]

    def _environment(self, name):
        return self._image.environment | self.services[name]["environment"]

    def _localised(self, name):
        """Each container has its own ports, and here none may be one that the machine uses."""

        def local(match):
            written = int(match[0])
            if not {(None, written), (name, written)} & self._ports.keys():
                self._ports[name, written] = free_port()
            return str(self.port(name, written))

        service = dict(self._written[name])
        for part in service.keys() & {"command", "environment", "healthcheck"}:
            text = re.sub(
                r"0\.0\.0\.0|(?<=@)(postgres|redis)(?=:)", HOST, json.dumps(service[part])
            )
            text = re.sub(r'(?:(?<=port=)|(?<=\.1:)|(?<=PORT": ")|(?<="-p", "))\d+', local, text)
            assert not re.search(r"\b(5432|6379)\b", text), text
            service[part] = json.loads(text)
        return service

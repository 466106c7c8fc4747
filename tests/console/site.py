"""The console under a prefix, with a real worker and beat."""

import socket
from contextlib import closing, contextmanager
from dataclasses import dataclass

import uvicorn
from fastapi import FastAPI

from stepwell.web.access.static_files import FOLDER
from tests.engine.steering import PATIENCE, in_thread
from tests.fleet.fleet import Fleet

from .steps import register


@dataclass
class Site:
    url: str  # with a closing slash
    fleet: Fleet

    @property
    def wf(self):
        return self.fleet.wf


@contextmanager
def serving(wf):
    assert (FOLDER / "index.html").exists(), "The console's bundle is missing; run `make console`"
    app = FastAPI()
    app.mount("/flows", wf.asgi())
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = in_thread(lambda: server.run([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/flows/"
        finally:
            server.should_exit = True
            running.result(PATIENCE)


@contextmanager
def open_site(folder):
    with closing(Fleet(folder, app="console")) as fleet:
        register(fleet.wf, fleet.journal)
        fleet.beat()
        worker = fleet.worker()
        with serving(fleet.wf) as url:
            worker.ready()
            yield Site(url, fleet)

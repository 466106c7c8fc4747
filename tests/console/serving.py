"""The web app under a prefix, on a thread of this process."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from stepwell import Workflows
from stepwell.web.access.static_files import FOLDER


@contextmanager
def serving(wf: Workflows) -> Iterator[str]:
    """Gives its address, with a closing slash."""
    assert (FOLDER / "index.html").exists(), "The console's bundle is missing; run `make console`"
    app = FastAPI()
    app.mount("/flows", wf.asgi())
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=30)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        running = thread.submit(server.run, [listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/flows/"
        finally:
            server.should_exit = True
            running.result()

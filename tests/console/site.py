"""The console under a prefix, with a real worker and beat."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

from tests.fleet.fleet import Fleet

from .serving import serving
from .steps import register


@dataclass
class Site:
    url: str  # with a closing slash
    fleet: Fleet

    @property
    def wf(self):
        return self.fleet.wf


@contextmanager
def open_site(folder):
    with closing(Fleet(folder, app="console")) as fleet:
        register(fleet.wf, fleet.journal)
        fleet.beat()
        worker = fleet.worker()
        with serving(fleet.wf) as url:
            worker.ready()
            yield Site(url, fleet)

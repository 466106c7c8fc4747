"""A producer in a process of its own. At SIGTERM it prints the keys that it has started."""

import signal
import sys
import threading

from tests.fleet.apps.plain import wf

from .load import produce

if __name__ == "__main__":
    keys, stopping = [], threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    produce(wf, sys.argv[1], keys, stopping, prefix="later-")
    print(*keys)

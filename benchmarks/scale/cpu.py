"""Processor time of a worker and of PostgreSQL, from the operating system."""

from contextlib import suppress

import psutil

from .site import Site


def seconds_of_family(parent: psutil.Process) -> float:
    """User and system time of a process and its descendants, those that have ended included."""
    total = 0.0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def seconds_of_database(site: Site) -> float:
    """All the server's processes, but for the one that answers the benchmark's own queries."""
    ours = psutil.Process(site.database.info.backend_pid)
    server = ours.parent()
    assert server is not None
    return seconds_of_family(server) - seconds_of_family(ours)

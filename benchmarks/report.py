"""Turns the rounds into Markdown tables, and judges them against the targets."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil
import psycopg
import redis

from .workload import Result

STEPWELL, DBOS_QUEUE, DBOS_IN_PROCESS = "stepwell", "dbos-queue", "dbos-in-process"

LEAST_THROUGHPUT_RATIO = 2.0
GREATEST_LATENCY_RATIO = 0.5
GREATEST_LATENESS = 1.0

Rounds = Mapping[str, Sequence[Result]]


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def ratios(rounds: Rounds, peer: str) -> tuple[float, float]:
    """stepwell's throughput and latency over the peer's. Pairing by round cancels slow drift."""
    pairs = list(zip(rounds[STEPWELL], rounds[peer], strict=True))
    return (
        median(ours.steps_per_second / theirs.steps_per_second for ours, theirs in pairs),
        median(ours.latency / theirs.latency for ours, theirs in pairs),
    )


def judge(rounds: Rounds, lateness: Sequence[float]) -> list[Verdict]:
    """A verdict on each target that was measured."""
    verdicts = []
    if STEPWELL in rounds and DBOS_QUEUE in rounds:
        throughput, latency = ratios(rounds, DBOS_QUEUE)
        verdicts += [
            Verdict(
                f"steps/s at least {LEAST_THROUGHPUT_RATIO:g}x {DBOS_QUEUE}",
                f"{throughput:.2f}x",
                throughput >= LEAST_THROUGHPUT_RATIO,
            ),
            Verdict(
                f"idle latency at most {GREATEST_LATENCY_RATIO:g}x {DBOS_QUEUE}",
                f"{latency:.2f}x",
                latency <= GREATEST_LATENCY_RATIO,
            ),
        ]
    if lateness:
        verdicts.append(
            Verdict(
                f"every timer under {GREATEST_LATENESS:g} s late, and none early",
                f"{min(lateness) * 1000:.0f} to {max(lateness) * 1000:.0f} ms, "
                f"median {median(lateness) * 1000:.0f}, of {len(lateness)}",
                all(0 <= seconds < GREATEST_LATENESS for seconds in lateness),
            )
        )
    return verdicts


def results_table(rounds: Rounds) -> str:
    rows = []
    for engine, results in rounds.items():
        compared = ["", ""]
        if engine != STEPWELL and STEPWELL in rounds:
            compared = [f"{ratio:.2f}x" for ratio in ratios(rounds, engine)]
        speed = _median_and_range([result.steps_per_second for result in results], ",.0f")
        latency = _median_and_range([result.latency * 1000 for result in results], ".1f")
        rows.append([engine, speed, latency, *compared])
    return _table(
        ["engine", "steps/s", "idle p50, ms", "stepwell's steps/s", "stepwell's latency"], rows
    )


def verdicts_table(verdicts: Sequence[Verdict]) -> str:
    rows = [[each.target, each.measured, "met" if each.met else "MISSED"] for each in verdicts]
    return _table(["target", "measured", "verdict"], rows)


def environment(postgres_url: str, redis_url: str) -> str:
    with psycopg.connect(postgres_url) as database:
        postgres, fsync, synchronous = (
            database.execute("select current_setting(%s)", [name]).fetchall()[0][0]
            for name in ("server_version", "fsync", "synchronous_commit")
        )
    with redis.Redis.from_url(redis_url) as broker:
        redis_version = broker.info("server")["redis_version"]
    packages = ("stepwell", "dbos", "celery", "sqlalchemy", "psycopg")
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.machine()}\n"
        f"PostgreSQL {postgres.split()[0]} (fsync {fsync}, synchronous_commit {synchronous}), "
        f"Redis {redis_version}, Python {platform.python_version()}\n"
        + ", ".join(f"{package} {version(package)}" for package in packages)
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return named[1] if named else platform.processor() or "unnamed processor"


def _median_and_range(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

"""Turns the rounds and the verdicts into Markdown tables."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil
import psycopg
import redis

from .figures import STEPWELL, TITLES, UNITS, Rounds, percentile, ratio, series
from .targets import Verdict
from .workload import Work


def results_table(rounds: Rounds) -> str:
    rows = []
    for engine, work in sorted(rounds, key=lambda key: list(Work).index(key[1])):
        if work is not Work.LATENCY:
            rows.append([work, engine, UNITS[work], _speed(rounds, engine, work)])
            continue
        pooled = [seconds for figures in rounds[engine, work] for seconds in figures]
        for rank in (50, 99):
            overall = f"; {percentile(pooled, rank) * 1000:.1f} of all {len(pooled)}"
            rows.append([work, engine, f"p{rank}, ms", _latency(rounds, engine, rank) + overall])
    return _table(["work", "engine", "unit", "median of the rounds (range)"], rows)


def verdicts_table(verdicts: Sequence[Verdict]) -> str:
    rows = [[each.work, each.must, each.aim, each.measured, _word(each)] for each in verdicts]
    return _table(["work", "must", "aim", "measured", "verdict"], rows)


def context_table(rounds: Rounds, engines: Sequence[str], not_run: Mapping[str, str]) -> str:
    def share(engine: str, work: Work) -> str:
        if (STEPWELL, work) not in rounds:
            return ""
        return f"{ratio(series(rounds, engine, work), series(rounds, STEPWELL, work)):.2f}x"

    rows = [
        [
            TITLES[engine],
            _speed(rounds, engine, Work.STEPS),
            share(engine, Work.STEPS),
            _latency(rounds, engine, 50),
            share(engine, Work.LATENCY),
        ]
        for engine in engines
        if (engine, Work.LATENCY) in rounds
    ]
    rows += [[TITLES[engine], f"NOT RUN: {why}", "", "", ""] for engine, why in not_run.items()]
    return _table(["engine", "steps/s", "of stepwell's", "idle p50, ms", "of stepwell's"], rows)


def environment(postgres_url: str, redis_url: str) -> str:
    with psycopg.connect(postgres_url) as database:
        postgres, fsync, synchronous = (
            database.execute("select current_setting(%s)", [name]).fetchall()[0][0]
            for name in ("server_version", "fsync", "synchronous_commit")
        )
    with redis.Redis.from_url(redis_url) as broker:
        redis_version = broker.info("server")["redis_version"]
    packages = ("stepwell", "dbos", "temporalio", "celery", "flower", "sqlalchemy", "psycopg")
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


def _word(verdict: Verdict) -> str:
    if not verdict.must_met:
        return "MISSED"
    return "aim" if verdict.aim_met else "must"


def _speed(rounds: Rounds, engine: str, work: Work) -> str:
    return _median_and_range(series(rounds, engine, work), ",.0f")


def _latency(rounds: Rounds, engine: str, rank: int) -> str:
    seconds = series(rounds, engine, Work.LATENCY, rank)
    return _median_and_range([each * 1000 for each in seconds], ",.1f")


def _median_and_range(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

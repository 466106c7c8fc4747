"""`worker` and `beat`: Celery's own commands, on the application's Celery app."""

import gc
import logging
import os
import re
import sys
import warnings
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, app_name, open_app

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

Quiet = Annotated[bool, typer.Option("--quiet", help="Leave out Celery's banner.")]
MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Serve the fleet's metrics on this port.")
]
MetricsHost = Annotated[str | None, typer.Option(help="Its address; by default 127.0.0.1.")]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1000, help="Plain handlers at once in each process.")
]


def worker(
    context: typer.Context,
    threads: Threads = None,
    quiet: Quiet = False,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
    app: App = None,
) -> None:
    """Run a Celery worker.

    Other options go to `celery worker`, such as -c 4, -Q stepwell, -P threads or -l info.
    """
    import celery

    # gevent and eventlet must patch the standard library before the engine is imported.
    # Celery's check does not understand -Pgevent written as one word.
    spelled_out = [re.sub(r"^-P(?=.)", "--pool=", argument) for argument in context.args]
    celery.maybe_patch_concurrency(["worker", *spelled_out])
    from celery import signals

    # As variables, they also reach the process that --detach starts.
    given = {"STEPWELL_METRICS_PORT": metrics_port, "STEPWELL_METRICS_HOST": metrics_host}
    given["STEPWELL_THREADS"] = threads
    os.environ.update({name: str(value) for name, value in given.items() if value})
    wf = open_app(context, app)
    _check_database(wf)
    arguments = ["worker", "--without-mingle", "--without-gossip", *context.args]
    if {"--detach", "-D"} & set(arguments):  # Celery then runs `python -m celery` with sys.argv
        sys.argv[1:] = ["-A", "stepwell", *arguments]
        if name := app_name(context, app):
            os.environ["STEPWELL_APP"] = name
    signals.worker_ready.connect(_worker_is_ready)
    if quiet:
        warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    # The collector would pause steps to walk all that is imported, and unshare its pages.
    signals.worker_before_create_process.connect(_freeze_heap)
    run_celery(wf, arguments, quiet=quiet)


def beat(context: typer.Context, quiet: Quiet = False, app: App = None) -> None:
    """Run Celery beat, which fires timers, retries and schedules.

    Other options go to `celery beat`, such as -l info.
    """
    from celery import signals

    wf = open_app(context, app)
    _check_database(wf)
    signals.beat_init.connect(_beat_is_ready)
    run_celery(wf, ["beat", *context.args], quiet=quiet)


def run_celery(wf: "Workflows", arguments: list[str], *, quiet: bool = False) -> None:
    """Unlike in `Celery.start`, a variable such as APP or BROKER_URL cannot replace the app's."""
    import click
    from celery.bin.celery import celery
    from celery.platforms import LockFailed

    try:
        with celery.make_context("celery", arguments, auto_envvar_prefix="CELERY") as context:
            context.params.update(dict.fromkeys(("broker", "result_backend", "loader", "config")))
            context.params.update(app=wf.celery, quiet=quiet)
            celery.invoke(context)
    except click.exceptions.Exit as ending:
        raise typer.Exit(ending.exit_code or 0) from None
    except click.ClickException as error:
        raise StepwellError(
            "usage", f"{error.format_message()} (see `celery {arguments[0]} --help`)"
        ) from error
    except LockFailed as error:
        raise StepwellError("unusable_file", f"--pidfile: {error}") from error
    except OSError as error:
        if error.filename is None:
            raise
        raise StepwellError("unusable_file", f"{error.filename}: {error.strerror}") from error


def _check_database(wf: "Workflows") -> None:
    try:
        wf.runtime.database.check()
    except StepwellError as error:
        if error.code != "database_unavailable":
            raise
        output.warn(f"waiting for the database {error.message}")
    finally:
        wf.runtime.database.close()
    settings = wf.settings
    if settings.broker_url and not settings.database_url:
        output.warn(f"STEPWELL_DATABASE_URL is not set, so the database is {wf.database_url}")
    if settings.database_url and str(wf.celery.conf.broker_url).startswith("spool:"):
        output.warn(f"STEPWELL_BROKER_URL is not set, so the broker is a folder in {settings.home}")


def _freeze_heap(**_: object) -> None:
    gc.freeze()


def _worker_is_ready(sender: Any, **_: object) -> None:
    if not logging.getLogger("celery.apps.worker").isEnabledFor(logging.INFO):  # or it says so
        print(f"{sender.hostname} ready.", file=sys.__stdout__, flush=True)


def _beat_is_ready(**_: object) -> None:
    print("beat ready.", file=sys.__stdout__, flush=True)

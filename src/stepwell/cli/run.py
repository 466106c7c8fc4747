"""Running a command, and ending a user's mistake in one message."""

import io
import json
import logging
import sys
from contextlib import redirect_stdout

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .program import program


def run(arguments: list[str]) -> int:
    as_json = "--json" in arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    log = logging.getLogger("stepwell")
    log.addFilter(output.clean_record)
    try:
        # Whatever the application prints must not end up in the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            status = _invoke(arguments or ["--help"])
    except StepwellError as error:
        _complain(error, as_json)
        return 2 if error.code == "usage" else 1
    finally:
        log.removeFilter(output.clean_record)
    if status == 130:
        _complain(StepwellError("interrupted", "stopped by Ctrl-C or a signal"), as_json)
    return status


def _invoke(arguments: list[str]) -> int:
    command = typer.main.get_command(program)
    try:
        return command.main(arguments, "stepwell", standalone_mode=False) or 0
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        name = context.command_path if context else "stepwell"
        raise StepwellError("usage", f"{error.format_message()} (see `{name} --help`)") from error
    except StepwellError:
        raise
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        if not isinstance(error, DBAPIError):
            raise
        raise StepwellError("database_error", str(error.orig).partition("\n")[0]) from error


def _complain(error: StepwellError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(output.jsonable(error)), file=sys.stderr)
    else:
        output.say(("error: ", "bold red"), str(error), stderr=True)

"""What the real Sentry SDK and OpenTelemetry's Celery instrumentation get of a failing step."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from traceback import format_exception

import pytest

from .support import MARKER

FAILING = ["message", "cause", "context", "note", "group", "local"]


@pytest.fixture(scope="module")
def got(tmp_path_factory):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("STEP", "SENTRY", "OTEL"))}
    ran = subprocess.run(
        [sys.executable, "-m", "tests.observability.reported"],
        cwd=Path(__file__).parents[2],
        env=kept | {"STEPWELL_HOME": str(tmp_path_factory.mktemp("home")), "GIVEN": MARKER},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stderr[-4000:]
    return json.loads(ran.stdout)


def exceptions(got, step):
    (event,) = got[step]["sentry"]
    return event["exception"]["values"]


def recorded(got, step):
    (event,) = [event for span in got[step]["spans"] for event in span["events"]]
    return event["attributes"]


@pytest.mark.parametrize("step", [*FAILING, "logged"])
def test_sentry_gets_the_failure_without_the_secret(got, step):
    assert exceptions(got, step)
    assert MARKER not in json.dumps(got[step]["sentry"])


@pytest.mark.parametrize("step", [*FAILING, "own"])  # Sentry takes a StepwellError as expected
def test_celerys_span_and_signal_get_the_failure_without_the_secret(got, step):
    assert f"in {step}\n" in recorded(got, step)["exception.stacktrace"]
    assert len(got[step]["signal"]) == 1
    assert MARKER not in json.dumps([got[step]["spans"], got[step]["signal"]])


def test_the_class_place_and_causes_are_still_told(got):
    first, last = exceptions(got, "context")
    assert (first["type"], first["value"]) == ("ValueError", "bad login [redacted]")
    assert (last["type"], last["value"]) == ("RuntimeError", "gave up")
    frame = first["stacktrace"]["frames"][-1]
    assert (frame["function"], frame["module"]) == ("message", "__main__")
    assert frame["context_line"].strip() == 'raise ValueError(f"bad login {given}")'
    assert {each["type"]: each["value"] for each in exceptions(got, "group")} == {
        "ExceptionGroup": "both for [redacted]",
        "FileNotFoundError": "[Errno 2] no file: '[redacted]'",
        "Refused": "refused [redacted]",
    }
    assert recorded(got, "message")["exception.message"] == "bad login [redacted]"
    assert "tried [redacted]" in recorded(got, "note")["exception.stacktrace"]
    assert got["cause"]["signal"] == ["RuntimeError('could not log in')"]


def test_a_step_that_has_no_secret_keeps_its_local_variables(got):
    (error,) = exceptions(got, "harmless")
    assert error["stacktrace"]["frames"][-1]["vars"] == {"given": "'an order'"}


def test_a_copy_hides_a_literal_in_the_source_survives_a_loop_and_can_be_pickled():
    from stepwell.workflows.operations.observability.redacted_errors import without_secrets

    with pytest.raises(OSError, match="hunter3") as caught:
        raise OSError(2, "refused", str({"password": "hunter3"}))
    error = caught.value
    error.__context__ = KeyError("a")
    error.__context__.__context__ = error
    copy = without_secrets(error, [])
    assert "hunter3" not in "".join(format_exception(copy))
    assert str(pickle.loads(pickle.dumps(copy))) == str(copy)
    assert "hunter3" in str(error)

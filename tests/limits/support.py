import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType

import pytest

from stepwell import StepwellError
from stepwell.cli import main

KIB, MIB = 2**10, 2**20


def refusal(call, *arguments, **keywords):
    """The refusal as text, which must be short enough to read."""
    with pytest.raises(StepwellError) as raised:
        call(*arguments, **keywords)
    assert len(raised.value.message) < 3000
    return str(raised.value)


def cli(wf, *arguments):
    """The exit status and all that was printed."""
    sys.modules["capped_app"] = module = ModuleType("capped_app")
    module.wf = wf
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = main(["--app", "capped_app:wf", *map(str, arguments)])
    return status, " ".join(printed.getvalue().split())


def post(api, path, body):
    return api.post(path, content=body, headers={"Content-Type": "application/json"})


def nested(depth):
    """JSON text of an object with so many levels."""
    return '{"a":' * depth + "0" + "}" * depth


def doubled(times):
    """A few lists in memory, and 2**times of them in JSON, as yaml.safe_load makes of aliases."""
    value = [0]
    for _ in range(times):
        value = [value, value]
    return value

"""`init`: a small working app to start from."""

import json
import shlex
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import AsJson

commands = typer.Typer()

_APP = "workflow_app:wf"
_MODULE, _FLOW, _TEST = "workflow_app.py", "flows/expense.json", "tests/test_expense.py"
# The files in which pytest looks for its configuration, and what shows that one holds it.
_PYTEST_FILES = {
    "pytest.toml": b"",
    ".pytest.toml": b"",
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
_IMPORT = "from stepwell.testing import Harness\n"
_MARKED = f"""import pytest
{_IMPORT}
pytestmark = pytest.mark.stepwell(app="{_APP}", flows="{_FLOW}")
"""


@commands.command()
def init(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="By default this one.", show_default=False)
    ] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a small working app, with a flow and a test. No file is overwritten."""
    try:
        configured = _configures_pytest(folder)
        texts = _texts(configured=configured)
        written = [name for name, text in texts.items() if _create(folder / name, text)]
        notes = _notes(folder, texts)
    except OSError as error:
        raise StepwellError("unwritable_file", f"{error.filename}: {error.strerror}") from error
    kept = [name for name in texts if name not in written]
    steps = _next_steps(folder, configured=configured)
    if as_json:
        listed = [command for each in steps.values() for command in each]
        output.print_json({"written": written, "kept": kept, "notes": notes, "next": listed})
        return
    for name in texts:
        output.say(("wrote ", "green") if name in written else ("kept  ", "yellow"), name)
    for note in notes:
        output.warn(note)
    for purpose, each in steps.items():
        output.say()
        output.say(purpose)
        for command in each:
            output.say((f"  {command}", "bold"))


def _configures_pytest(folder: Path) -> bool:
    """In a way of its own, which a new pytest.ini would hide."""
    for name, sign in _PYTEST_FILES.items():
        if (folder / name).is_file() and sign in (content := (folder / name).read_bytes()):
            return content != _packaged("pytest.ini").encode()
    return False


def _texts(*, configured: bool) -> dict[str, str]:
    from stepwell.starter.workflow_app import wf

    texts = {name: _packaged(name) for name in (_MODULE, _FLOW, _TEST)}
    if configured:
        texts[_TEST] = texts[_TEST].replace(_IMPORT, _MARKED)
    else:
        texts["pytest.ini"] = _packaged("pytest.ini")
    texts[".gitignore"] = _packaged("gitignore")
    texts["stepwell.schema.json"] = json.dumps(wf.schema.editor(), indent=2) + "\n"
    return texts


def _packaged(name: str) -> str:
    return files("stepwell.starter").joinpath(name).read_text(encoding="utf-8")


def _create(file: Path, text: str) -> bool:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as stream:
            stream.write(text.encode())
    except FileExistsError:
        return False
    return True


def _notes(folder: Path, texts: dict[str, str]) -> list[str]:
    notes = [
        f"{name} is not the starter's, so the commands below may need changes"
        for name in (_MODULE, _FLOW, _TEST)
        if (folder / name).read_bytes() != texts[name].encode()
    ]
    if b".stepwell" not in (folder / ".gitignore").read_bytes():
        notes.append("add .stepwell/ to .gitignore: it will hold the local database and its key")
    return notes


def _next_steps(folder: Path, *, configured: bool) -> dict[str, list[str]]:
    here = folder.resolve() == Path.cwd().resolve()
    enter = [] if here else [f"cd {shlex.quote(str(folder.resolve()))}"]
    install = [] if find_spec("pytest") else ["pip install pytest"]
    return {
        "Test it:": [*enter, *install, f"pytest {_TEST}" if configured else "pytest"],
        "Run a worker and beat:": [f"stepwell dev --app {_APP}"],
        "In a second terminal, make a claim and see who is asked:": [
            *enter,
            f"""stepwell start expense --input '{{"amount": 120}}' --user eve --app {_APP}""",
            f"stepwell approvals list --user ada --app {_APP}",
        ],
    }

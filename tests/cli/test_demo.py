import json
import os
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cli.support import ROOT, is_alive, litter, until

PATH = [
    "request",
    "locate",
    "release",
    "book_van",
    "in_transit",
    "tell_reader",
    "collection",
    "lent",
]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.fleet
def test_the_demo_ignores_the_users_settings_and_files(scratch):
    before = litter(Path.cwd())
    settings = {
        "STEPWELL_APP": "tasks:wf",
        "STEPWELL_DATABASE_URL": "sqlite:///mine.db",
        "STEPWELL_MAX_STEPS": "2",
        "CELERY_BROKER_URL": "memory://",
        "CELERY_CONFIG_MODULE": "celeryconfig",
        "BROKER_URL": "memory://",
    }

    done = run(sys.executable, "-m", "stepwell", "demo", "--json", env=os.environ | settings)

    shown = json.loads(done.stdout)
    assert (shown["status"], shown["path"], done.stderr) == ("completed", PATH, "")
    tries = [step["status"] for step in shown["steps"] if step["node"] == "book_van"]
    assert tries == ["failed", "completed"]
    assert sorted(Path.cwd().rglob("*")) == before
    assert list(scratch.iterdir()) == []


def test_a_demo_that_cannot_finish_fails_and_cleans_up(background, scratch):
    demo = background("demo").expect("stepwell.start")
    (beat,) = [each for each in demo.family() if each.cmdline()[3:5] == ["stepwell", "beat"]]
    beat.send_signal(signal.SIGKILL)
    assert demo.process.wait(30) == 1
    assert "error: service_stopped" in demo.output
    assert list(scratch.iterdir()) == []
    until(lambda: not any(map(is_alive, demo.family())))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.deploy
def test_the_demo_runs_from_a_wheel_built_from_the_sdist(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    assert len(list((tmp_path / "dist").glob("*.tar.gz"))) == 1
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel
    )
    # This lends the dependencies. The .pth file of the editable install is not read through it.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    places = run(python, "-c", "import stepwell, sys; print(stepwell.__file__, *sys.path)").stdout
    assert places.startswith(str(packages))
    assert str(ROOT / "src") not in places
    shipped = contents(packages / "stepwell/web/static")
    assert shipped == contents(ROOT / "src/stepwell/web/static")
    assert {"index.html", "assets/index.js", "third-party-licences.md"} <= shipped.keys()
    before = litter(Path.cwd())

    told = run(home / "bin/stepwell", "demo").stdout

    assert f"Completed: {' -> '.join(PATH)}\n" in told
    for words in ("attempt 1 fails", "attempt 2 books van 7", "timer", "Ada has collected it"):
        assert words in told
    approval = [
        "Bea is asked",
        "Bea is reminded",
        "reassigned to Omar",
        "Omar approves",
        "approved",
    ]
    assert sorted(approval, key=told.index) == approval
    assert sorted(Path.cwd().rglob("*")) == before

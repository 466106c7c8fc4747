"""The Dockerfile, carried out in folders of this machine."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from .tools import DEPLOY, ROOT

# `make deploy-check` sets it. Otherwise the tests' own environment lends the dependencies.
INSTALLS_EVERYTHING = bool(os.environ.get("DEPLOY_CHECK"))


def instructions():
    text = re.sub(r"^#.*\n", "", (DEPLOY / "Dockerfile").read_text(), flags=re.MULTILINE)
    return [line.split(maxsplit=1) for line in text.replace("\\\n", "").splitlines() if line]


class Image:
    """Each stage has a folder, except that all share one /opt/venv, which cannot be moved."""

    def __init__(self, folder, app):
        self._venv = folder / "venv"
        self._stages = {"app": app}
        self.environment = {"PATH": os.defpath, "HOME": str(folder / "no-home")}
        for word, rest in instructions():
            rest = rest.replace("/opt/venv", str(self._venv))
            if word == "FROM":
                name = rest.partition(" AS ")[2]
                stage = self.workdir = folder / f"stage-{name}"
                self._stages.setdefault(name, stage)
            elif word == "WORKDIR":
                self.workdir = stage / rest.lstrip("/")
                self.workdir.mkdir(parents=True)
            elif word == "ENV":
                pairs = rest.replace("$PATH", self.environment["PATH"]).split()
                self.environment.update(pair.split("=") for pair in pairs)
            elif word == "COPY" and str(self._venv) not in rest:
                self._copy(stage, *shlex.split(rest))
            elif word == "RUN" and "useradd" not in rest:
                self._run(rest)
        if not INSTALLS_EVERYTHING:  # the .pth file of the editable install is not read through it
            (packages,) = self._venv.glob("lib/*/site-packages")
            (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))

    def _copy(self, stage, *words):
        *patterns, target = words
        source = ROOT
        if patterns[0].startswith("--from="):
            source = self._stages[patterns.pop(0).removeprefix("--from=")]
        target = stage / target[1:] if target.startswith("/") else self.workdir / target
        for pattern in (each.strip("/") for each in patterns):
            found = list(source.glob(pattern)) if pattern else [source]
            assert found or "[" in pattern, f"there is no {pattern} to copy"
            for path in found:
                if path.is_dir():
                    ignore = shutil.ignore_patterns("__pycache__")
                    shutil.copytree(path, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)
                else:
                    shutil.copy(path, target)

    def _run(self, command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        if not INSTALLS_EVERYTHING:
            command = command.replace("pip install", "pip install --no-deps")
        result = subprocess.run(
            ["sh", "-c", command], cwd=self.workdir, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr

"""The programs that read deploy/, and what they make of it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.servers import find_program

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"

_FOLDERS = [
    Path(sys.executable).parent,
    ROOT / ".tools/deploy/conda/bin",
    ROOT / ".tools/deploy/apt/usr/bin",
    Path("/usr/libexec/docker/cli-plugins"),
]


def find(program):
    return shutil.which(program, path=os.pathsep.join(map(str, _FOLDERS))) or find_program(program)


def require(program):
    found = find(program)
    assert found, f"{program} is not installed; `make deploy-tools` installs it"
    return found


def attempt(program, *arguments, env=None, **options):
    return subprocess.run(
        [require(program), *arguments],
        env={"PATH": os.environ["PATH"], **(env or {})},
        capture_output=True,
        text=True,
        **options,
    )


def run(program, *arguments, **options):
    result = attempt(program, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_deploy(folder):
    """With new passwords, and none of a developer's own."""
    ignore = shutil.ignore_patterns(".env", "app.env")
    copy = shutil.copytree(DEPLOY, folder / "deploy", ignore=ignore)
    run("sh", copy / "new-env.sh")
    return copy


def compose_services(folder, **variables):
    printed = run("docker-compose", "config", "--format=json", cwd=folder, env=variables)
    return json.loads(printed)["services"]


def manifests():
    """By kind, and then by name."""
    found = {}
    for each in yaml.safe_load_all(run("kustomize", "build", DEPLOY / "kubernetes")):
        found.setdefault(each["kind"], {})[each["metadata"]["name"]] = each
    return found

"""Secrets that the released commit stored keep working, and are encrypted once there is a key."""

import json
import os
import subprocess
import sys

import pytest

from stepwell.testing import Harness
from stepwell.workflows.operations.upkeep import encryption
from stepwell.workflows.store import shares
from tests.upgrades.conftest import empty_url, server  # noqa: F401
from tests.upgrades.releases import ROOT, ask, check_out

from .office import readable
from .test_keys import FIRST, SECOND, assert_all_work


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    paths = ("src", "workflows", "tasks", "migrations", "celeryconfig.py")
    return check_out(tmp_path_factory.mktemp("release"), *paths)


def fill(release, url, receiver, key=""):
    filled = subprocess.run(
        [sys.executable, "-m", "tests.encryption.office", url, receiver.origin, key],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(release / "src"), str(ROOT)])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert filled.returncode == 0, filled.stderr[-4000:]
    return json.loads(filled.stdout)


def test_they_work_with_no_key_and_sweeps_encrypt_them_under_the_first(
    release,
    empty_url,  # noqa: F811
    process,
    receiver,
    monkeypatch,
):
    secrets = fill(release, empty_url, receiver)
    keyless = process(empty_url)
    keyless.wf.migrate()
    assert_all_work(keyless, secrets, receiver)
    assert keyless.approve(keyless.link("ada")) == 200  # which sends the next stage's link
    keyless.wf.start("ask")
    secrets["link"], second = (keyless.link(user).rpartition("/")[2] for user in ("ada", "bo"))
    (signing_key,) = ask(keyless.wf, "SELECT value FROM stepwell_secrets")
    secrets |= {"second": second, "signing_key": signing_key}
    with Harness(keyless.wf) as harness:  # whose key would be lost with the test
        harness.drain()
    assert readable(keyless.wf, secrets) == sorted(secrets)
    assert keyless.findings() == {"no_secret_key": "note", "secrets_unencrypted": "warning"}

    for module in (shares, encryption):
        monkeypatch.setattr(module, "BATCH", 2)
    office = process(empty_url, FIRST)
    office.wf.sweep()
    assert readable(office.wf, secrets) == []
    assert office.findings(deep=True) == {}
    assert_all_work(office, secrets, receiver)
    assert office.open(second) == 200


def test_links_that_the_key_itself_signed_work_until_they_are_withdrawn(
    release, tmp_path, process, receiver
):
    url = f"sqlite:///{tmp_path}/released.db"
    secrets = fill(release, url, receiver, FIRST)
    office = process(url, FIRST)
    office.wf.migrate()
    assert readable(office.wf, secrets) == []
    assert_all_work(office, secrets, receiver)

    office = process(url, SECOND, old_secret_keys=[FIRST])
    office.wf.start("ask")
    assert office.open(secrets["link"]) == 200
    office.wf.withdraw_links()
    assert office.open(secrets["link"]) == 403

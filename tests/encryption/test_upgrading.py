"""Secrets that the released commit stored keep working, and are encrypted once there is a key."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from stepwell.testing import Harness
from stepwell.workflows.operations.upkeep import encryption
from stepwell.workflows.operations.upkeep.queries import selections
from tests.upgrades.conftest import empty_url, server  # noqa: F401
from tests.upgrades.releases import ROOT, ask, check_out

from .office import readable
from .test_keys import FIRST, SECOND, assert_all_work


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    paths = ("src", "workflows", "tasks", "migrations", "celeryconfig.py")
    return check_out(tmp_path_factory.mktemp("release"), *paths)


def fill(release, url, receiver, key="", *later_keys):
    filled = subprocess.run(
        [sys.executable, "-m", "tests.encryption.office", url, receiver.origin, key, *later_keys],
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
    caplog,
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

    for module in (selections, encryption):
        monkeypatch.setattr(module, "BATCH", 2)
    office = process(empty_url, FIRST)
    assert office.open(second) == 200
    office.wf.sweep()
    assert "run `stepwell withdraw-links`" in caplog.text
    assert readable(office.wf, secrets) == []
    assert office.findings(deep=True) == {}
    assert_all_work(office, secrets, receiver)
    assert office.open(second) == 200


def test_links_that_the_key_itself_signed_outlast_it_until_they_expire_or_are_withdrawn(
    release, tmp_path, process, receiver
):
    url = f"sqlite:///{tmp_path}/released.db"
    secrets = fill(release, url, receiver, FIRST)
    office = process(url, FIRST)
    office.wf.migrate()
    assert readable(office.wf, secrets | {"key": FIRST}) == []
    assert_all_work(office, secrets, receiver)

    office = process(url, SECOND, old_secret_keys=[FIRST])
    office.wf.start("ask")
    assert office.open(secrets["link"]) == 200
    office.wf.encrypt_secrets()
    office = process(url, SECOND)
    assert office.open(secrets["link"]) == 200
    assert office.findings(deep=True) == {}

    shutil.copytree(tmp_path, copy := tmp_path.with_name(f"{tmp_path.name}-copy"))
    later = process(f"sqlite:///{copy}/released.db", SECOND)
    with Harness(later.wf, now=datetime.now(UTC) + timedelta(days=32)):
        assert later.open(secrets["link"]) == 403  # not 410: the old key counts for nothing
        later.wf.encrypt_secrets()
    office.wf.withdraw_links()
    assert office.open(secrets["link"]) == 403
    assert ask(later.wf, "SELECT name FROM stepwell_secrets") == ["approval_links"]
    assert ask(office.wf, "SELECT name FROM stepwell_secrets") == []


@pytest.mark.parametrize(
    ("server", "first_use"),
    [("postgres", "migrating"), ("sqlite", "sending")],
    indirect=["server"],
)
def test_links_that_were_withdrawn_by_setting_a_key_stay_withdrawn(
    release,
    empty_url,  # noqa: F811
    process,
    receiver,
    first_use,
):
    secrets = fill(release, empty_url, receiver, "", FIRST)
    links = [secrets["link"], secrets["later_link"]]
    office = process(empty_url, FIRST)
    (office if first_use == "migrating" else process(empty_url)).wf.migrate()
    assert list(map(office.open, links)) == [403, 200]

    office.wf.start("ask")
    links.append(office.link("ada").rpartition("/")[2])
    assert list(map(office.open, links)) == [403, 200, 200]
    process(empty_url, SECOND, old_secret_keys=[FIRST]).wf.encrypt_secrets()
    assert list(map(process(empty_url, SECOND).open, links)) == [403, 200, 200]

import json
import subprocess
import sys

import pytest

from stepwell import Workflows
from tests.support.graphs import chain, node, template

pytest_plugins = ["pytester"]

APP = """
from stepwell import Workflows

wf = Workflows(timezone="Europe/Berlin")


@wf.step("shop.divide")
def divide(ctx):
    divisor = ctx.config["by"]
    return {"share": 1 / divisor}
"""
INI = "[pytest]\nstepwell_app = shop:wf\nstepwell_flows = flows\n"
STARTS = """
def test_it_starts(stepwell_harness):
    stepwell_harness.assert_completed(stepwell_harness.wf.start("good"))
"""


def write_flow(project, key, step):
    (project.path / f"flows/{key}.json").write_text(json.dumps(template(key, chain(step))))


@pytest.fixture
def shop(project):
    project.makepyfile(shop=APP)
    project.makeini(INI)
    project.mkdir("flows")
    for key, divisor in (("good", 1), ("bad", 0)):
        write_flow(project, key, node("divide", "shop.divide", {"by": divisor}))
    return project


def test_loading_the_plugin_imports_nothing_else_and_the_kit_needs_no_pytest():
    code = """
import sys
sys.modules["pytest"] = None
import stepwell.testing
del sys.modules["pytest"]
import pytest
before = set(sys.modules)
import stepwell.testing.plugin
print(*set(sys.modules) - before, "sqlalchemy" in sys.modules)
sys.modules["pytest"] = None
from stepwell.testing import *
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["stepwell.testing.plugin", "False"]


def test_other_tests_are_left_alone(project, monkeypatch):
    monkeypatch.setenv("STEPWELL_APP", "no_such_module:wf")
    project.makepyfile(
        """
        import pytest

        @pytest.fixture
        def harness():
            return "mine"

        def test_mine(harness):
            assert harness == "mine"
        """
    )
    project.runpytest().assert_outcomes(passed=1, warnings=0)


def test_each_test_has_an_empty_database_and_not_the_environments(shop, monkeypatch, tmp_path):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    monkeypatch.chdir(shop.mkdir("elsewhere"))
    tests = shop.makepyfile(
        """
        import pytest

        @pytest.fixture(autouse=True)
        def early():
            from shop import wf
            wf.start("good")

        @pytest.mark.parametrize("turn", [1, 2])
        def test_alone(turn, stepwell_harness):
            stepwell_harness.drain()
            assert stepwell_harness.wf.instances.count(status="completed") == 1
            assert stepwell_harness.now.isoformat() == "2030-01-07T08:00:00+00:00"
            assert stepwell_harness.sent_messages() == []

        @pytest.mark.stepwell
        def test_marked():
            pass

        def test_recorded(stepwell_recorder):
            stepwell_recorder.wf.start("good")
            assert stepwell_recorder.wf.instances.count() == 1
        """
    )
    shop.runpytest(tests).assert_outcomes(passed=4, warnings=0)
    assert not (tmp_path / "real.db").exists()
    assert not (tmp_path / "home").exists()  # where the file broker would be


def test_the_app_comes_from_the_environment_or_a_fixture(shop, monkeypatch):
    shop.makeini("[pytest]\nstepwell_flows = flows\n")
    shop.makepyfile(STARTS)
    shop.runpytest().stdout.fnmatch_lines(["stepwell does not know your application: set*"])
    monkeypatch.setenv("STEPWELL_APP", "shop:wf")
    shop.runpytest().assert_outcomes(passed=1)
    monkeypatch.setenv("STEPWELL_APP", "shop:fw")
    shop.runpytest().stdout.fnmatch_lines(["invalid_app: *it has wf"])
    shop.makeconftest(
        """
        import pytest
        from shop import wf

        @pytest.fixture(scope="session")
        def stepwell_app():
            return wf
        """
    )
    shop.runpytest().assert_outcomes(passed=1)


def test_a_faulty_flow_fails_with_its_report(shop):
    write_flow(shop, "typo", node("divide", "shop.divde"))
    shop.makepyfile(STARTS)
    result = shop.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(['*typo.json:1*unknown_node_type*did you mean "shop.divide"*'])


def test_failures_show_the_users_frames_and_not_the_kits(shop):
    shop.makepyfile(
        """
        def test_raises(stepwell_harness):
            stepwell_harness.assert_completed(stepwell_harness.wf.start("bad"))

        def test_refuted(stepwell_harness):
            stepwell_harness.assert_failed(stepwell_harness.wf.start("good"))
        """
    )
    result = shop.runpytest("--showlocals", "--show-capture=no")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            '>*return {"share": 1 / divisor}',
            "E*ZeroDivisionError*",
            "E*Raised by attempt 1 of divide (shop.divide)*",
            "divisor*= 0",
            ">*assert_failed*",
            "E*expected it to be failed, but it is completed at done",
            "E*divide (shop.divide)*-> next",
        ]
    )
    result.stdout.no_fnmatch_line("*stepwell/testing/*")


def test_markers_and_fixtures_set_the_options(shop):
    shop.makepyfile(
        """
        from datetime import UTC, datetime, timedelta
        import pytest

        pytestmark = pytest.mark.stepwell(flows="flows/bad.json", raise_errors=False)

        @pytest.fixture
        def stepwell_now():
            return datetime(2020, 1, 1, tzinfo=UTC)

        def test_module(stepwell_harness):
            assert stepwell_harness.now.year == 2020
            assert [each.key for each in stepwell_harness.wf.definitions.list()] == ["bad"]
            run = stepwell_harness.wf.start("bad")
            stepwell_harness.travel(timedelta(hours=1))
            stepwell_harness.assert_failed(run, "exception")

        @pytest.mark.stepwell(now=datetime(2021, 1, 1, tzinfo=UTC), flows=[], deliver=True)
        def test_nearest(stepwell_harness):
            assert stepwell_harness.now.year == 2021
            assert stepwell_harness.wf.definitions.list() == []
            with pytest.raises(Exception, match="really sends"):
                stepwell_harness.sent_messages()

        @pytest.mark.stepwell(databse_url="")
        def test_misspelt():
            pass
        """
    )
    result = shop.runpytest()
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(['*did you mean "database_url"?'])


def test_a_database_of_ones_own_is_emptied_only_if_it_was_empty(shop, database_url):
    shop.makepyfile(
        f"""
        import pytest
        from sqlalchemy import create_engine

        @pytest.fixture
        def stepwell_database_url():
            return {database_url!r}

        @pytest.mark.parametrize("turn", [1, 2])
        def test_alone(turn, stepwell_harness):
            wf = stepwell_harness.wf
            stepwell_harness.assert_completed(wf.start("good"))
            assert wf.instances.count() == 1
            engine = create_engine(wf.database_url)
            with engine.begin() as host:
                host.exec_driver_sql("CREATE TABLE IF NOT EXISTS mine (n integer)")
                host.exec_driver_sql("INSERT INTO mine VALUES (1)")
                assert host.exec_driver_sql("SELECT count(*) FROM mine").scalar() == turn
            engine.dispose()
        """
    )
    shop.runpytest().assert_outcomes(passed=2)

    wf = Workflows(database_url=database_url)
    wf.definitions.create("precious")
    result = shop.runpytest()
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["database_not_empty: *stepwell_definitions*"])
    assert [each.key for each in wf.definitions.list()] == ["precious"]
    wf.close()


def test_a_new_database_of_ones_own_is_migrated(shop, tmp_path):
    marker = f"import pytest\n@pytest.mark.stepwell(database_url='sqlite:///{tmp_path}/own.db')"
    shop.makepyfile(marker + STARTS)
    shop.runpytest().assert_outcomes(passed=1)
    assert (tmp_path / "own.db").exists()

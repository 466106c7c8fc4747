from tests.cli.conftest import cli, wf  # noqa: F401
from tests.forms.desk import OSLO, asking
from tests.support.graphs import publish
from tests.test_docs import test_a_pages_examples_run_in_order as run_examples


def test_a_form_is_listed_shown_and_submitted(cli, wf):  # noqa: F811
    started = wf.start(publish(wf, "deal", asking(values={"city": "Rome"})), owner="acme")
    (form,) = wf.forms.of_instance(started.id)
    listed = cli("forms", "list", "--user=ada", "--owner=acme")
    assert listed.lines == ["ID TITLE SUBJECT EXPIRES", f"{form.id} deal - never"]
    assert 'city yes {"type": "string"} "Rome"' in cli("forms", "show", form.id).lines
    assert "unknown_form" in cli("forms", "show", form.id, "--owner=other").err

    wrong = cli("forms", "submit", form.id, "--user=ada", '--data={"zip": 1}')
    assert wrong.status != 0
    assert "data.zip: must be text, not 1; data.city is required" in wrong.err
    right = cli("forms", "submit", form.id, "--user=ada", '--data={"city": "Oslo"}')
    assert right.lines == [f"Form {form.id} is submitted."]
    assert cli("forms", "show", form.id, "--json").json["data"] == OSLO
    assert cli("forms", "list", "--user=ada").lines == ["No pending forms for ada."]


def test_the_manuals_example_runs():
    run_examples("forms.md")

import subprocess
import sys
from decimal import Decimal

import pytest

from stepwell import StepwellError, Workflows
from stepwell.workflows.notifications.templates import Templates
from stepwell.workflows.notifications.variables import with_amounts


@pytest.fixture
def wf():
    return Workflows()


def render(wf, body, title="", **variables):
    wf.notification("n", title=title, body=body)
    return wf.runtime.feature(Templates).get("n").render(variables)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("one\n{% iff a %}", "line 2"),
        ("{% if a %}", "endif"),
        ("{{ a | upcas }}", 'did you mean "upcase"'),
        ("{% include 'letter.txt' %}", "include"),
        ("{% render 'letter.txt' %}", "render"),
        ("{% liquid\ninclude 'letter.txt' %}", "include"),
        ("{% if a %}" * 40 + "{% endif %}" * 40, "nest"),
        ("x" * 20_001, "the limit is 20000"),
        ("a\x00", "NUL"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_template_is_refused_when_registered(wf, body, words):
    with pytest.raises(StepwellError, match=words) as refusal:
        wf.notification("n", title="fine", body=body)
    assert refusal.value.code == "invalid_notification"
    assert 'the body of the notification "n"' in refusal.value.message
    assert "n" not in wf.runtime.feature(Templates).names()


@pytest.mark.parametrize("name", ["", "x" * 101, "a\nb", 7])
def test_a_name_is_short_printable_text(wf, name):
    with pytest.raises(StepwellError, match="invalid_notification"):
        wf.notification(name, title="t")


@pytest.mark.parametrize(
    "body",
    [
        "{% for i in (1..10001) %}{% assign a = i %}{% endfor %}",
        "{% for i in (1..200) %}{% for j in (1..200) %}{% assign a = i %}{% endfor %}{% endfor %}",
        "{{ text }}{{ text }}",
        "{% for i in (1..40) %}{% assign text = text | append: text %}{% endfor %}",
        "{% assign all = (1..2000000) %}{{ all | join | size }}",
        "{{ text | replace: 'x', text | size }}",
        "{{ text | split: '' | join: text | size }}",
        "{{ 1 | divided_by: 0 }}",
    ],
)
def test_a_template_that_does_too_much_is_stopped(wf, body):
    with pytest.raises(StepwellError, match="notification_refused:template_failed"):
        render(wf, body, text="x" * 20_000)


def test_a_template_reads_keys_and_never_attributes(wf):
    assert render(wf, "[{{ a.__class__ }}{{ a.upper }}{{ missing.b }}]", a="x")[1] == "[]"


def test_data_is_never_read_as_a_template(wf):
    assert render(wf, "{{ a }}", a="{{ b }} <b>", b="no")[1] == "{{ b }} <b>"


def test_a_title_is_one_short_line_and_a_body_has_no_control_characters(wf):
    title, body = render(wf, "{{ a }}", "{{ a }} {{ b }}", a="A\r\nB\x1b\u2028C", b="x" * 300)
    assert (title, body) == ("A B C " + "x" * 193 + "…", "A\nB\nC")


def test_a_decimal_prints_exactly_and_compares_as_a_number(wf):
    body = "{{ a }} {% if a > 999 %}large{% endif %} {{ a | plus: 1 }}"
    assert render(wf, body, a=with_amounts(Decimal("1200.50"), "1200.50"))[1] == (
        "1200.50 large 1201.5"
    )


def test_a_built_in_yields_to_the_hosts_own_in_either_order(wf):
    templates = wf.runtime.feature(Templates)
    templates.register("a", title="built in", body="", replaceable=True)
    wf.notification("a", title="own")
    templates.register("a", title="built in", body="", replaceable=True)
    assert templates.get("a").render({}) == ("own", "")
    with pytest.raises(StepwellError, match="notification_taken"):
        wf.notification("a", title="again")


def test_neither_library_is_imported_until_it_is_used():
    code = (
        "import sys, stepwell; stepwell.Workflows(); print({'liquid', 'apprise'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

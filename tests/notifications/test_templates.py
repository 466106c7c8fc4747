import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from math import floor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell import StepwellError, Workflows
from stepwell.workflows.features.notifications.templates import Templates
from stepwell.workflows.features.notifications.variables import with_amounts
from tests.language.support import quick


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
        "1200.50 large 1201.50"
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


def amounts(**given):
    decimals = {
        name: list(map(Decimal, text)) if isinstance(text, list) else Decimal(text)
        for name, text in given.items()
    }
    return with_amounts(decimals, given)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("{{ 2.5 | round }} {{ -0.5 | round }} {{ 2.675 | round: 2 }}", "3 -1 2.68"),
        ("{{ 1250 | round: -2 }} {{ 7 | round: 2 }} {{ 1.5 | round: 3 }}", "1300 7 1.5"),
        ("{{ 7 | divided_by: 2 }} {{ 7 | divided_by: 2.0 }} {{ -7 | divided_by: 2 }}", "3 3.5 -4"),
        ("{{ 0.3 | divided_by: 0.1 }} {{ -7.5 | modulo: 2 }} {{ -7 | modulo: 2 }}", "3.0 0.5 1"),
        ("{{ 'x' | plus: 1 }} {{ nothing | times: 2 }} {{ '.5' | plus: '2' }}", "1 0 2.5"),
        ("{{ price | times: 3 }} {{ price | plus: 0.1 }} {{ price | abs }}", "59.70 20.00 19.90"),
        ("{{ price | divided_by: 2 }} {{ whole | divided_by: 8 }}", "9.95 2.5"),
        ("{{ whole | divided_by: 3 }} {{ whole | round: 2 }}", "6.6666666666666667 20.00"),
        ("{{ price | at_least: 5 }} {{ price | at_most: 5 }} {{ price | ceil }}", "19.90 5 20"),
        ("{{ lines | sum }} {{ lines | sort | join: ' ' }}", "109.50 9.50 100.00"),
        ("{% if price == 19.9 and price <= 19.9 and 19.9 >= price %}equal{% endif %}", "equal"),
        ("{% if price > 19.9 or price != 19.9 %}differs{% else %}equal{% endif %}", "equal"),
    ],
)
def test_arithmetic_is_liquids_and_a_decimal_stays_one(wf, body, text):
    variables = amounts(price="19.90", whole="20", lines=["100.00", "9.50"])
    assert render(wf, body, **variables)[1] == text


def test_sums_of_money_are_exact_and_halves_round_away_from_zero(wf):
    wf.notification("n", title="{{ a | plus: b }}", body="{{ a | times: b | round: 2 }}")
    template = wf.runtime.feature(Templates).get("n")
    money = st.decimals(-(10**20), 10**20, places=2)

    @quick(150)
    @given(money, money | st.just(Decimal("0.50")))
    def check(a, b):
        total, product = template.render(amounts(a=str(a), b=str(b)))
        exact = Fraction(a) * Fraction(b)
        cents = floor(abs(exact) * 100 + Fraction(1, 2)) * (1 if exact > 0 else -1)
        assert (Fraction(total), Fraction(product)) == (a + b, Fraction(cents, 100))
        assert total[-3] == product[-3] == "."

    check()

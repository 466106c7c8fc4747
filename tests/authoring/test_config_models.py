from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr, field_validator, model_validator

from stepwell import StepContext, StepwellError
from stepwell.builder import Flow
from tests.engine.conftest import MONDAY
from tests.support.graphs import chain, node, publish

SECRET = "sk-live-4242"


class Card(BaseModel):
    kind: Literal["card"] = "card"
    last_four: str = "0000"


class Bank(BaseModel, extra="allow"):
    kind: Literal["bank"] = "bank"


class Charge(BaseModel, strict=True):
    amount: Decimal = Field(gt=0)
    currency: Literal["EUR", "USD"] = "EUR"
    at: datetime | None = Field(None, validation_alias="chargeAt")
    grace: timedelta = timedelta()
    methods: list[Annotated[Card | Bank, Field(discriminator="kind")]] = []
    key: SecretStr | None = None
    clerk: int | None = Field(None, json_schema_extra={"x-workflows-owner-specific": True})
    after: str = Field("start", json_schema_extra={"format": "node-id"})

    @field_validator("key")
    @classmethod
    def _is_for_tests(cls, key):
        if key and not key.get_secret_value().startswith("sk-test"):
            raise ValueError(f"{key.get_secret_value()!r} is not a test key")
        return key

    @model_validator(mode="after")
    def _is_small_in_dollars(self):
        if self.currency == "USD" and 100 // (self.amount - 7) == 0:
            raise ValueError("too many dollars")
        return self


@pytest.fixture
def seen(wf):
    seen = []

    @wf.step("shop.charge", config=Charge)
    def charge(ctx: StepContext[Charge]):
        seen.append(ctx.config)

    return seen


def run(wf, harness, config, type="shop.charge", **payload):
    trigger = {"trigger": "event", "event": "go"}
    publish(wf, "flow", chain(node("step", type, config), trigger=trigger))
    wf.emit("go", payload)
    harness.drain()
    return wf.instances.list()[0]


def faults(wf, config, type="shop.charge"):
    return [(e.path, e.message) for e in wf.validate(chain(node("step", type, config))).errors]


def test_a_handler_gets_an_instance_of_its_model(database_url, wf, harness, seen):
    config = {
        "amount": {"ref": "trigger.amount"},
        "chargeAt": {"relative": "P1D"},
        "methods": [{"kind": "card", "last_four": {"ref": "trigger.card"}}],
    }
    instance = run(wf, harness, config, amount="12345678901234567890.10", card="4242")

    (got,) = seen
    assert (got.amount, got.currency) == (Decimal("12345678901234567890.10"), "EUR")
    assert (got.at, got.methods) == (MONDAY + timedelta(days=1), [Card(last_four="4242")])
    assert instance.steps[1].input["amount"] == "12345678901234567890.10"


def test_a_config_that_fails_its_model_fails_for_good_and_quotes_no_value(
    wf, harness, seen, caplog
):
    config = {
        "amount": {"ref": "trigger.absent"},
        "key": {"ref": "trigger.key"},
        "methods": [{"ref": "trigger.method"}],
    }
    instance = run(wf, harness, config, key=SECRET, method={"kind": SECRET})

    message = instance.failure.message
    assert (instance.failure.code, instance.steps[-1].attempt, seen) == ("invalid_config", 1, [])
    assert "config.key: '[redacted]' is not a test key" in message
    assert [
        each for each in ("config.amount: ", "not null", "methods[0]: ") if each not in message
    ] == []
    assert SECRET not in message + caplog.text


@pytest.mark.parametrize(
    ("config", "place", "words"),
    [
        ({}, "", '"amount" is required'),
        ({"amount": 1, "curency": "EUR"}, "curency", 'did you mean "currency"'),
        ({"amount": 1, "at": None}, "at", "unknown key"),
        ({"amount": 1, "methods": [{"kind": "card", "cvc": 1}]}, "cvc", "unknown key"),
        ({"amount": {"ref": "input.none"}}, "ref", "declares no input"),
        ({"amount": {"ref": "now"}, "currency": "CZK"}, "currency", "must be one of"),
        ({"amount": "-1"}, "amount", "greater than 0"),
        ({"amount": 1, "key": SECRET}, "key", "'[redacted]' is not a test key"),
        ({"amount": 500, "currency": "USD"}, "", "too many dollars"),
        ({"amount": 7, "currency": "USD"}, "", "Charge raised DivisionByZero"),
    ],
)
def test_publishing_checks_a_config_against_the_model(wf, seen, config, place, words):
    ((path, message),) = faults(wf, config)

    assert (str(path or "").endswith(place), words in message) == (True, True), (path, message)


def test_a_model_that_allows_extras_takes_them(wf, seen):
    assert faults(wf, {"amount": 1, "methods": [{"kind": "bank", "iban": "CZ1"}]}) == []


def test_a_reference_may_stand_for_a_unions_tag(wf, seen):
    assert faults(wf, {"amount": 1, "methods": [{"kind": {"ref": "trigger.kind"}}]}) == []


def test_the_catalogue_has_the_models_schema_with_its_marks(wf, seen):
    (entry,) = (each for each in wf.catalogue.export()["types"] if each["key"] == "shop.charge")
    keys = entry["config_schema"]["properties"]

    assert (keys["clerk"]["x-workflows-owner-specific"], keys["after"]["format"]) == (
        True,
        "node-id",
    )


def test_a_model_may_contain_itself(wf):
    class Tree(BaseModel):
        day: date
        children: list["Tree"] = []

    wf.step("t.tree", config=Tree)(lambda ctx: None)
    child = {"day": {"ref": "now"}}

    assert faults(wf, {"day": "2030-01-01", "children": [child]}, "t.tree") == []
    assert len(faults(wf, {"day": "2030-01-01", "children": [child | {"x": 1}]}, "t.tree")) == 1


def test_each_hook_of_an_async_class_gets_the_model(wf, harness):
    seen = []

    @wf.step("t.slow")
    class Slow:
        config = Card

        async def handle(self, ctx):
            seen.append(ctx.config)
            return ctx.wait(timeout=60)

        def resume(self, ctx):
            seen.append(ctx.config)
            return ctx.wait(event="never")

        async def cancel(self, ctx):
            seen.append(ctx.config)

    instance = run(wf, harness, {"last_four": "1234"}, "t.slow")
    harness.travel(timedelta(minutes=2))
    wf.instances.cancel(instance.id)
    harness.drain()

    assert seen == [Card(last_four="1234")] * 3


class Unwritable(BaseModel):
    callback: Callable[[], None]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (Unwritable, "has no JSON Schema"),
        (RootModel[int], "is an object"),
        (Card(), "model's class"),
    ],
)
def test_a_model_that_cannot_be_a_config_is_refused(wf, config, words):
    with pytest.raises(StepwellError, match=f"invalid_step_type: step t.x: .*{words}"):
        wf.step("t.x", config=config)(lambda ctx: None)


def test_the_handler_gets_back_the_instance_that_the_builder_was_given(wf, harness, seen):
    given = Charge(amount=Decimal("1.10"), chargeAt=MONDAY, grace=timedelta(days=1, seconds=5))
    given.methods.extend([Bank(iban="CZ1"), Card()])
    flow = Flow("flow")
    flow.on_start("start").then(flow.step("pay", "shop.charge", given)).then(flow.end("done"))
    wf.definitions.sync(flow.template(), publish=True)
    wf.start("flow")
    harness.drain()

    assert [each.model_dump() for each in seen] == [given.model_dump()]
    with pytest.raises(StepwellError, match="pass a secret by a reference"):
        flow.step("pay", "shop.charge", Charge(amount=Decimal(1), key=SecretStr("sk-test")))


def test_an_import_follows_the_models_marks(wf, seen):
    publish(
        wf, "flow", chain(node("step", "shop.charge", {"amount": 1, "clerk": 7, "after": "start"}))
    )
    theirs = wf.for_owner("acme").definitions
    theirs.import_(wf.definitions.export("flow"))

    start, step, _ = theirs.versions("flow")[0].graph["nodes"]
    assert (step["config"].get("clerk"), step["config"]["after"]) == (None, start["id"])
    assert start["id"] != "start"

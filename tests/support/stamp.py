"""A step type that only the tests have, written as a built-in one is."""

from collections.abc import Mapping

from stepwell.workflows.language.schemas import closed, of_type, record, text
from stepwell.workflows.steps.contract import StepType
from stepwell.workflows.steps.results import Complete


class Stamp(StepType):
    key = "test.stamp"
    label = "Stamp"
    description = "Marks the instance with a word."
    group = "logic"
    icon = "tag"
    symbol = "choice"
    pure = True
    all_outcomes = ("stamped",)
    config_schema = closed({"word": text(20)}, "word")
    config_help: Mapping[str, str] = {"word": "What the stamp says."}
    output_schema = record({"imprint": of_type("string")})

    def summary(self, config):
        yield f"stamp it {config['word']}"

    def handle(self, ctx):
        return Complete("stamped", {"imprint": ctx.config["word"].upper()})

"""The library's own steps and wording. The rest of the workflow is in loan.json."""

from stepwell.api.workflows import Workflows
from stepwell.workflows.steps.context import StepContext

wf = Workflows()
wf.notification("loan.reminder", title="A reader is still waiting for your answer")


@wf.step("library.book_van")
def book_van(ctx: StepContext) -> object:
    if ctx.attempt == 1:
        return ctx.fail("courier_busy", "the courier's line is busy", retryable=True)
    return {"van": 7}


@wf.step("library.tell_reader")
def tell_reader(ctx: StepContext) -> object:
    return {"message": f"{ctx.config['title']} is on the shelf for you"}

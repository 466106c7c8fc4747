"""The steps and the wording that the workflows in flows/ may use."""

from stepwell import StepContext, Workflows

wf = Workflows()

wf.notification(
    "expense.late",
    title="Your claim for {{ input.amount }} has gone to the head of finance",
)


@wf.step("expenses.pay", config={"type": "object", "required": ["amount"]})
def pay(ctx: StepContext) -> dict[str, str]:
    """Pay a claim."""
    # A step may run twice, so give your bank this key to tell repeats by.
    return {"paid": str(ctx.config["amount"]), "reference": ctx.idempotency_key}

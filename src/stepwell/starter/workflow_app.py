"""The steps and the wording that the workflows in flows/ may use."""

import os

from stepwell import StepContext, Workflows

# Each worker process runs this many steps at once, so keep them thread-safe.
wf = Workflows(threads=int(os.environ.get("STEPWELL_THREADS") or 20))

wf.notification(
    "expense.late",
    title="Your claim for {{ input.amount }} has gone to the head of finance",
)


@wf.step("expenses.pay", config={"type": "object", "required": ["amount"]})
def pay(ctx: StepContext) -> dict[str, str]:
    """Pay a claim."""
    # A step may run twice, so give your bank this key to tell repeats by.
    return {"paid": str(ctx.config["amount"]), "reference": ctx.idempotency_key}

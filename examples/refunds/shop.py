"""A shop's refunds: small ones are paid at once, and large ones wait for a review.

STEPWELL_APP=shop:wf stepwell dev
"""

from decimal import Decimal

from stepwell import StepContext, Workflows

wf = Workflows()

PAYMENT = {"type": "object", "required": ["order", "amount"]}


@wf.step("shop.pay_back", config=PAYMENT, retry={"max_attempts": 5, "backoff": [5, 60]})
def pay_back(ctx: StepContext) -> object:
    order, amount = ctx.config["order"], ctx.config["amount"]
    if not order.startswith("A-"):
        return ctx.fail("unknown_order", f"the payment provider does not know {order}")
    # A step may run twice after a crash. The key lets the provider pay only once.
    return {"receipt": send_to_provider(order, amount, ctx.idempotency_key)}


def send_to_provider(order: str, amount: Decimal, idempotency_key: str) -> str:
    """Stands in for a call to a payment provider."""
    return f"{order}/{amount:.2f}"

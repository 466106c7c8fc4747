"""An order that reserves stock, charges and ships each parcel, and undoes its work on failure.

STEPWELL_APP=orders:wf stepwell dev
stepwell start order --input '{"order": "A-1", "amount": 40, "parcels": ["books", "lamp"]}'

`call` stands in for a request to a warehouse, a bank or a carrier. A step may run twice after a
crash, so each request carries its idempotency key.
"""

from stepwell import StepContext, Workflows

wf = Workflows()

CARD_LIMIT = 1000


@wf.step("shop.reserve")
def reserve(ctx: StepContext) -> object:
    if "unicorn" in ctx.config["parcels"]:
        return ctx.fail("out_of_stock", "there are no unicorns left")
    return {"reservation": call("warehouse", "reserve", ctx)}


@wf.step("shop.release")
def release(ctx: StepContext) -> None:
    call("warehouse", "release", ctx)


@wf.step("shop.charge")
def charge(ctx: StepContext) -> object:
    if ctx.config["amount"] > CARD_LIMIT:
        return ctx.fail("card_declined", f"the card's limit is {CARD_LIMIT}")
    return {"payment": call("bank", "charge", ctx)}


@wf.step("shop.refund")
def refund(ctx: StepContext) -> None:
    call("bank", "refund", ctx)


@wf.step("shop.book_shipment")
def book_shipment(ctx: StepContext) -> object:
    if ctx.config["parcel"] == "fireworks":
        return ctx.fail("refused_by_carrier", "the carrier takes no fireworks")
    return {"tracking": call("carrier", "book", ctx)}


@wf.step("shop.cancel_shipment")
def cancel_shipment(ctx: StepContext) -> None:
    if ctx.config["tracking"] is not None:  # the result of a shipment that failed is null
        call("carrier", "cancel", ctx)


def call(service: str, action: str, ctx: StepContext) -> str:
    """Gives the service's reference."""
    print(f"{service}: {action} {ctx.config}")
    return f"{service}/{ctx.idempotency_key}"

"""The office's workflows, children first."""

from stepwell.builder import Flow, Input, after, notify, ref, role


def flows() -> list[Flow]:
    return [_expense(), _parcel(), _order(), _hire(), _stock()]


def _expense() -> Flow:
    about = "Small claims are paid at once. Finance decides on the others."
    flow = Flow("expense", "Expense claim", subject_type="expense", description=about)
    amount = ref("subject.amount")
    start, large = flow.on_start("submitted"), flow.condition("over_100", amount.gt(100))
    review = flow.approval(
        "review",
        role("finance"),
        expires_in="P5D",
        escalations=[after("P1D", notify("expense.overdue", role("finance")))],
    )
    pay = flow.step("pay", "bank.transfer", {"amount": amount})
    declined = flow.end("declined")
    start.then(large).on("true", review).on("false", pay)
    review.on("approved", pay).on("rejected", declined).on("expired", declined)
    pay.then(flow.set_field("mark_paid", ref("subject.state"), "paid")).then(
        flow.notify("tell_claimant", "expense.paid", ref("subject.claimant"))
    ).then(flow.end("paid"))
    return flow


def _parcel() -> Flow:
    flow = Flow("parcel", "Ship a parcel", description="One for each item of an order.")
    label = flow.step("label", "shop.print_label", {"item": ref("input.item")})
    flow.on_start("packed", inputs=[Input("item", "string", required=True)]).then(label).then(
        flow.delay("in_transit", "PT20H")
    ).then(flow.end("delivered", output={"tracking": label.output("tracking")}))
    return flow


def _order() -> Flow:
    about = "Charges the card, and ships each item as a parcel."
    flow = Flow("order", "Fulfil an order", subject_type="order", description=about)
    total = ref("subject.total")
    start, large = flow.on_event("placed", "order.placed"), flow.condition("large", total.gt(2000))
    check = flow.approval("credit_check", role("managers"), expires_in="P3D")
    charge = flow.step("charge", "shop.charge", {"customer": ref("subject.customer"), "sum": total})
    parcels = {"definition": "parcel", "items": ref("subject.items"), "subject": None}
    ship, refused = flow.step("ship", "stepwell.map", parcels), flow.end("refused")
    start.then(large).on("true", check).on("false", charge)
    check.on("approved", charge).on("rejected", refused).on("expired", refused)
    charge.then(ship).on("completed", flow.end("fulfilled"))
    ship.on("failed", flow.end("lost", "failed", "A parcel did not arrive"))
    return flow


def _hire() -> Flow:
    about = "From the signed contract to a working laptop."
    flow = Flow("onboarding", "Onboard a colleague", description=about)
    schema = {
        "type": "object",
        "properties": {
            "laptop": {"title": "Laptop", "type": "string", "enum": ["13 inch", "16 inch"]},
            "monitors": {"title": "Monitors", "type": "integer", "minimum": 0, "maximum": 3},
            "remote": {"title": "Works from home", "type": "boolean"},
            "notes": {"title": "Notes", "type": "string", "maxLength": 500},
        },
        "required": ["laptop", "monitors"],
    }
    asking = {"title": "Choose a new colleague's equipment", "assignees": [role("it")]}
    form = flow.step("equipment", "stepwell.form", asking | {"schema": schema, "expires_in": "P7D"})
    signed = flow.wait("contract", "contract.signed", timeout="P14D")
    accounts = flow.step("accounts", "it.create_accounts", {"name": ref("input.name")})
    lapsed = flow.end("lapsed", "failed", "Nobody answered in time")
    flow.on_start("hired", inputs=[Input("name", "string", required=True)]).then(signed)
    signed.on("received", form).on("timed_out", lapsed)
    form.on("submitted", accounts).on("expired", lapsed)
    accounts.then(flow.notify("announce", "hire.ready", role("managers"))).then(flow.end("ready"))
    return flow


def _stock() -> Flow:
    flow = Flow("stock", "Count the stock", description="Every six hours.")
    count = flow.step("count", "shop.count_stock")
    flow.on_schedule("due", "0 */6 * * *").then(count).then(flow.end("counted"))
    return flow

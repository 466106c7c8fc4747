"""The application behind `demo --serve`: a small furniture maker's people, records and steps."""

from stepwell.api.workflows import Workflows
from stepwell.workflows.features.people.directory import User
from stepwell.workflows.language.fields import Field
from stepwell.workflows.steps.context import StepContext

VISITOR = "ada"
STAFF = {
    VISITOR: "Ada Okafor",
    "bea": "Bea Lindqvist",
    "omar": "Omar Haddad",
    "mei": "Mei Tanaka",
    "tom": "Tom Novak",
}
_ROLES = {"finance": [VISITOR, "omar"], "managers": [VISITOR, "bea"], "it": [VISITOR, "tom"]}

wf = Workflows()
wf.users(lambda user, owner: User(name=STAFF[user]) if user in STAFF else None)
wf.roles(lambda role, owner: _ROLES.get(role))
wf.subject(
    "expense",
    fields={
        "purpose": Field("string"),
        "amount": Field("decimal", label="Amount (EUR)"),
        "claimant": Field("party"),
        "spent_on": Field("date"),
        "state": Field("string", writable=True),
    },
)
wf.subject(
    "order",
    fields={"customer": Field("string"), "total": Field("decimal"), "items": Field("list")},
)
wf.notification(
    "expense.paid",
    title="Your claim is paid: {{ subject.purpose }}",
    body="EUR {{ subject.amount }}",
)
wf.notification("expense.overdue", title="Still waiting for a decision: {{ subject.purpose }}")
wf.notification("hire.ready", title="{{ input.name }} is set up for the first day")


@wf.step("bank.transfer")
def transfer(ctx: StepContext) -> object:
    """Pay an amount to a member of staff."""
    return {"reference": f"TR-{ctx.instance_id[-6:]}", "amount": ctx.config.get("amount")}


@wf.step("shop.charge", retry={"max_attempts": 3, "backoff": [30, 120]})
def charge(ctx: StepContext) -> object:
    """Charge the customer's card."""
    customer = str(ctx.config.get("customer"))
    if customer.startswith("Harbour") and ctx.attempt == 1:
        return ctx.fail("gateway_timeout", "the card gateway did not answer", retryable=True)
    if customer.startswith("Quill"):
        return ctx.fail("card_declined", f"the card of {customer} was declined")
    return {"receipt": f"R-{ctx.instance_id[-6:]}"}


@wf.step("shop.print_label")
def print_label(ctx: StepContext) -> object:
    """Buy a shipping label for one parcel."""
    return {"tracking": f"PX{ctx.instance_id[-8:]}"}


@wf.step("shop.count_stock")
def count_stock(ctx: StepContext) -> object:
    """Find what is running low."""
    return {"low": ["oak boards", "brass hinges"]}


@wf.step("it.create_accounts")
def create_accounts(ctx: StepContext) -> object:
    """Create a new colleague's accounts."""
    return {"login": str(ctx.config.get("name")).lower().replace(" ", ".")}

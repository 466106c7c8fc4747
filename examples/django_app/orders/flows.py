from shop.celery import app

from stepwell import Field, Workflows

from .models import Order
from .tasks import send_receipt

wf = Workflows(celery=app, django=True)
wf.subject("order", Order, fields={"paid": "boolean", "state": Field("string", writable=True)})


@wf.step("shop.invoice")
def invoice(ctx):
    order = ctx.subject
    cents = sum(line.cents for line in order.lines.all())
    return {"invoice": ctx.once("invoice", lambda _: order.invoices.create(cents=cents).pk)}


@wf.step("shop.receipt")
def receipt(ctx):
    send_receipt.delay(ctx.subject.pk)

from stepwell import Field, Workflows

from .database import URL, Invoice, Order
from .tasks import app, send_receipt

wf = Workflows(celery=app, database_url=URL)
wf.subject("order", Order, fields={"paid": "boolean", "state": Field("string", writable=True)})


@wf.step("shop.invoice")
async def invoice(ctx):
    def write(session):
        order = ctx.subject
        invoice = Invoice(order_id=order.id, cents=sum(line.cents for line in order.lines))
        session.add(invoice)
        session.flush()
        return invoice.id

    return {"invoice": await ctx.once("invoice", write)}


@wf.step("shop.receipt")
def receipt(ctx):
    send_receipt.delay(ctx.subject.id)

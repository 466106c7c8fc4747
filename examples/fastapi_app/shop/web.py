from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession

from .database import Invoice, Line, Order, sessions
from .flows import wf

app = FastAPI()
app.mount("/workflows", wf.asgi())  # webhook addresses and approval pages


async def open_session():
    async with sessions() as session:
        yield session


Db = Annotated[AsyncSession, Depends(open_session)]


async def find_order(order_id: int, session: Db):
    if order := await session.get(Order, order_id):
        return order
    raise HTTPException(404)


class NewLine(BaseModel):
    item: str
    cents: int


class NewOrder(BaseModel):
    email: str
    lines: list[NewLine]


@app.post("/orders", status_code=201)
async def place(body: NewOrder, session: Db):
    try:
        async with session.begin():
            session.add(order := Order(email=body.email))
            await wf.aio.start("checkout", order, session=session)
            session.add_all(Line(order_id=order.id, **line.model_dump()) for line in body.lines)
    except IntegrityError:  # the order and its workflow are both rolled back
        raise HTTPException(422, "A price cannot be negative.") from None
    return {"id": order.id}


@app.post("/orders/{order_id}/payment")
async def pay(order: Annotated[Order, Depends(find_order)], session: Db):
    order.paid = True
    await session.commit()  # wakes the workflow
    return {"id": order.id}


@app.get("/orders/{order_id}")
async def show(order: Annotated[Order, Depends(find_order)], session: Db):
    (checkout,) = await wf.aio.instances.list(subject=order)
    invoices = await session.scalars(select(Invoice.cents).filter_by(order_id=order.id))
    return {
        "state": order.state,
        "invoices": invoices.all(),
        "receipt_sent": order.receipt_sent,
        "checkout": checkout.status,
    }

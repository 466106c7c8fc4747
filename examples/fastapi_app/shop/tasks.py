"""The Celery app and a task that the shop had before it had workflows."""

import os

from celery import Celery
from sqlalchemy import update

from .database import Order, sync_engine

BROKER_URL = os.environ.get("SHOP_BROKER_URL", "redis://localhost:6379/0")

app = Celery("shop", broker=BROKER_URL, include=["shop.flows"])


@app.task
def send_receipt(order_id):
    """Stands in for sending mail."""
    with sync_engine.begin() as connection:
        connection.execute(update(Order).filter_by(id=order_id).values(receipt_sent=True))

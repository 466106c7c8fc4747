from celery import shared_task

from .models import Order


@shared_task
def send_receipt(order_id):
    """A task that the shop had before it had workflows. It stands in for sending mail."""
    Order.objects.filter(pk=order_id).update(receipt_sent=True)

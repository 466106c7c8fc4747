import json

from django.db import IntegrityError, transaction
from django.http import JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from .flows import wf
from .models import Order


@require_POST
def place(request):
    body = json.loads(request.body)
    try:
        with transaction.atomic():
            order = Order.objects.create(email=body["email"])
            wf.start("checkout", order)
            for line in body["lines"]:
                order.lines.create(item=line["item"], cents=line["cents"])
    except IntegrityError:  # the order and its workflow are both rolled back
        return JsonResponse({"detail": "A price cannot be negative."}, status=422)
    return JsonResponse({"id": order.pk}, status=201)


@require_POST
def pay(request, order_id):
    order = get_object_or_404(Order, pk=order_id)
    order.paid = True
    order.save(update_fields=["paid"])  # wakes the workflow
    return JsonResponse({"id": order.pk})


def show(request, order_id):
    order = get_object_or_404(Order, pk=order_id)
    (checkout,) = wf.instances.list(subject=order)
    return JsonResponse(
        {
            "state": order.state,
            "invoices": [invoice.cents for invoice in order.invoices.all()],
            "receipt_sent": order.receipt_sent,
            "checkout": checkout.status,
        }
    )

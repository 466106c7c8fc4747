from django.db import models


class Order(models.Model):
    email = models.EmailField()
    paid = models.BooleanField(default=False)
    state = models.CharField(max_length=20, default="placed")
    receipt_sent = models.BooleanField(default=False)


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    item = models.CharField(max_length=100)
    cents = models.PositiveIntegerField()


class Invoice(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="invoices")
    cents = models.PositiveIntegerField()

"""A Django application's own tables."""

import uuid

from django.db import models


class Person(models.Model):
    login = models.CharField(primary_key=True, max_length=20)


class Team(models.Model):
    plan = models.CharField(max_length=20, default="free")


class Order(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, null=True)
    buyer = models.ForeignKey(Person, models.SET_NULL, null=True)
    code = models.UUIDField(default=uuid.uuid4)
    state = models.CharField(max_length=20, default="new")
    lines = models.IntegerField(default=1)
    total = models.DecimalField(max_digits=12, decimal_places=2, default=0)
    checked_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(auto_now=True)
    notes = models.JSONField(default=list)


class RushOrder(Order):
    class Meta:
        proxy = True


class Receipt(models.Model):
    text = models.CharField(max_length=20, unique=True)

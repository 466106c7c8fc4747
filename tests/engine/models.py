"""A host application's own tables."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import ForeignKey, Numeric
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from stepwell import Field


class Base(DeclarativeBase):
    pass


class Team(Base):
    __tablename__ = "teams"
    id: Mapped[int] = mapped_column(primary_key=True)
    plan: Mapped[str] = mapped_column(default="free")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))
    team: Mapped[Team | None] = relationship()
    state: Mapped[str] = mapped_column(default="new")
    lines: Mapped[int] = mapped_column(default=1)
    total: Mapped[Decimal] = mapped_column(Numeric(12, 2), default=0)
    checked_at: Mapped[datetime | None]
    note: Mapped[str | None]


class Receipt(Base):
    __tablename__ = "receipts"
    id: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str] = mapped_column(unique=True)
    order_id: Mapped[int | None] = mapped_column(ForeignKey("orders.id"))
    order: Mapped[Order | None] = relationship()


def register_orders(wf):
    fields = {
        "state": Field("string", writable=True),
        "lines": "integer",
        "total": "decimal",
        "checked_at": Field("datetime", writable=True),
        "plan": Field("string", path="team.plan"),
    }
    wf.subject("order", Order, owner="team_id", fields=fields)

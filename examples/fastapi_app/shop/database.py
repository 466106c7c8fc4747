"""The tables. `python -m shop.database` creates them, in the place of a migration tool."""

import os

from sqlalchemy import CheckConstraint, ForeignKey, create_engine, make_url
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

URL = make_url(os.environ.get("SHOP_DATABASE_URL", "postgresql+asyncpg:///shop"))

sessions = async_sessionmaker(create_async_engine(URL), expire_on_commit=False)
sync_engine = create_engine(URL.set(drivername="postgresql+psycopg"))  # for Celery's tasks


class Base(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True)


class Order(Base):
    __tablename__ = "orders"
    email: Mapped[str]
    paid: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str] = mapped_column(default="placed")
    receipt_sent: Mapped[bool] = mapped_column(default=False)
    lines: Mapped[list["Line"]] = relationship()


class Line(Base):
    __tablename__ = "lines"
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"))
    item: Mapped[str]
    cents: Mapped[int] = mapped_column(CheckConstraint("cents >= 0"))


class Invoice(Base):
    __tablename__ = "invoices"
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"))
    cents: Mapped[int]


if __name__ == "__main__":
    Base.metadata.create_all(sync_engine)

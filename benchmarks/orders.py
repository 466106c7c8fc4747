"""The application's model, whose rows both engines update. Each instance has one of its own."""

from sqlalchemy import NullPool, create_engine, insert
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from .observer import Ask
from .workload import Flow


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    updates: Mapped[int] = mapped_column(default=0)


def update(order: Order) -> dict[str, int]:
    order.updates += 1
    return {"n": order.updates}


def with_driver(url: str) -> str:
    return url.replace("postgresql:", "postgresql+psycopg:")


def create(url: str, numbers: range) -> None:
    with create_engine(with_driver(url), poolclass=NullPool).begin() as connection:
        Base.metadata.create_all(connection)
        connection.execute(insert(Order), [{"id": number} for number in numbers])


def count_finished(ask: Ask) -> int:
    """Those that were updated once by each step."""
    return ask(f"select count(*) from orders where updates = {Flow.FIVE_UPDATES.steps}")

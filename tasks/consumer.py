"""The consumer of stepwell's own app."""

from typing import Any

from celery.worker import consumer

_Celerys: Any = consumer.Consumer


class Consumer(consumer.Consumer):
    class Blueprint(_Celerys.Blueprint):  # type: ignore[misc]
        # Beside a quorum queue that step declares 28 more, for ETAs, and then warns that a queue
        # like ours cannot use them.
        default_steps = tuple(
            step for step in _Celerys.Blueprint.default_steps if "DelayedDelivery" not in step
        )

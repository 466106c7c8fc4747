"""Broker connections of stepwell's own, which leave the app's retries and timeouts as they are."""

from typing import Any

_PULSE = 3  # seconds between the checks of a connection that only listens


def connect(app: Any, timeout: float, *, listening: bool = False, confirmed: bool = False) -> Any:
    """Try each of the app's addresses once. No call on the connection waits past `timeout`.

    One that is `listening` must call `heartbeat_check`, and then notices a broker that has gone
    without a word. With `confirmed`, a publish returns once RabbitMQ has stored it.
    """
    pulse = _PULSE if listening else 0
    options = {
        "max_retries": 0,
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "health_check_interval": pulse,
        "confirm_publish": confirmed,
    }
    connection = (app.connection_for_read if listening else app.connection_for_write)(
        connect_timeout=timeout, transport_options=options, heartbeat=pulse
    )
    # One attempt asks every sentinel.
    others = [url for url in connection.alt[1:] if not url.startswith("sentinel:")]
    try:
        connection.ensure_connection(max_retries=len(others))
    except BaseException:
        connection.collect()
        raise
    if connection.transport.driver_type == "amqp":
        # py-amqp ignores those options, and a RabbitMQ that is short of memory answers nothing.
        connection.connection.sock.settimeout(timeout)
    return connection

"""STEPWELL_BROKER_URL as Celery's settings."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from kombu import Connection
from kombu.transport import TRANSPORT_ALIASES

from stepwell import celeryconfig
from stepwell.workflows.language.errors import StepwellError, did_you_mean

from ..amqp import AddressedHost


def broker_settings(text: str) -> dict[str, Any]:
    """`text` is one address, or several with `;` between them."""
    addresses, masters = zip(*map(_without_master, text.split(";")), strict=True)
    url = ";".join(addresses)
    # A CELERY_BROKER_URL meant for the host's app would override `broker_url` alone.
    settings: dict[str, Any] = dict.fromkeys(
        ("broker_url", "broker_read_url", "broker_write_url"), url
    )
    if url.startswith("sentinel:"):
        if not (master := next(filter(None, masters), None)):
            raise _refusal("must name the master, as in sentinel://host:26379/0?master_name=main")
        options = celeryconfig.broker_transport_options | {"master_name": master}
        settings["broker_transport_options"] = options
    elif url.startswith("rediss:"):  # kombu would take any certificate
        settings["broker_use_ssl"] = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    elif url.startswith("amqps:"):  # py-amqp would take any host's
        settings["broker_use_ssl"] = {
            "server_hostname": AddressedHost(urlsplit(addresses[0]).hostname)
        }
    return settings


def _without_master(address: str) -> tuple[str, str | None]:
    """Sentinel's `master_name` is a transport option, which kombu does not read from a URL."""
    scheme, separator, _ = address.partition("://")
    if not separator or scheme.partition("+")[0] not in TRANSPORT_ALIASES:
        hint = did_you_mean(scheme, TRANSPORT_ALIASES) if separator else ""
        raise _refusal(f"must be like redis://host:6379/0{hint}")
    master = None
    if scheme == "sentinel":
        place, _, query = address.partition("?")
        rest = dict(parse_qsl(query))
        master = rest.pop("master_name", None)
        address = f"{place}?{urlencode(rest)}" if rest else place
    try:
        Connection(address, ssl=True)  # which parses it, and does not connect
    except ValueError as error:
        raise _refusal("has a bad host or port") from error
    except TypeError as error:
        raise _refusal("has an option after its ? that kombu does not know") from error
    return address, master


def _refusal(fault: str) -> StepwellError:
    return StepwellError("invalid_setting", f"STEPWELL_BROKER_URL {fault}")

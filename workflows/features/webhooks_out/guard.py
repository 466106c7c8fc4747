"""Which URLs and addresses a request that a tenant directs may go to."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from ...language.errors import StepwellError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

MAX_URL_LENGTH = 2000

_PORTS = {"http": 80, "https": 443}
_URL_CHARACTERS = re.compile(r"[!-\[\]-~]+")  # visible ASCII but the backslash
_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?)(:\d{0,5})?")

_IPV6_UNICAST = ip_network("2000::/3")
# What `is_global` lets through, in some or all releases of Python.
_NOT_PUBLIC = tuple(
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host services
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, with Teredo
        "2002::/16",  # 6to4, which can wrap any IPv4 address
        "3fff::/20",  # documentation
    )
)


class Target(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str  # for the Host header
    path: str  # with the query

    @property
    def origin(self) -> tuple[bool, str, int]:
        return self.secure, self.host.removesuffix("."), self.port


def is_permitted(address: Address, allowed: Iterable[Network]) -> bool:
    """Whether the address is public, or inside one of the operator's networks."""
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if any(address in network for network in allowed):
        return True
    if address.version == 6 and address not in _IPV6_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def check_url(url: object, allowed: Iterable[Network]) -> Target:
    """Refuse what can be seen without a look-up. Whoever connects must still ask `is_permitted`.

    Messages never quote the URL, whose path may be a credential.
    """
    target = read_url(url)
    meant = _spelled_addresses(target.host)
    if meant and not any(is_permitted(address, allowed) for address in meant):
        raise refusal(target.host)
    return target


def refusal(host: str, kind: type[StepwellError] = StepwellError) -> StepwellError:
    """The same for an unknown name and a private one, so that a tenant cannot map the network."""
    return kind(
        "address_refused",
        f"the host {host} is unknown or not at a public address;"
        " an operator can allow a network with STEPWELL_ALLOWED_NETWORKS",
    )


def read_url(url: object) -> Target:
    if not isinstance(url, str):
        raise _invalid(f"must be text, not {type(url).__name__}")
    if not 0 < len(url) <= MAX_URL_LENGTH:
        raise _invalid(f"must have 1 to {MAX_URL_LENGTH} characters, not {len(url)}")
    if not _URL_CHARACTERS.fullmatch(url):
        raise _invalid(
            "must be ASCII without spaces, controls or backslashes;"
            " percent-encode the path, and write an international host as xn--..."
        )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise _invalid("has a malformed host or port") from None
    if parts.scheme not in _PORTS:
        raise _invalid("must start with https:// or http://")
    if "@" in parts.netloc:
        raise _invalid("must not hold a user name or password")
    authority = parts.netloc.lower()
    if not host or port == 0 or not _AUTHORITY.fullmatch(authority):
        raise _invalid("has a malformed host or port")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Target(parts.scheme == "https", host, port or _PORTS[parts.scheme], authority, path)


def _spelled_addresses(host: str) -> list[Address]:
    host = host.removesuffix(".")
    if host.rpartition(".")[2] == "localhost":
        return [ip_address("127.0.0.1"), ip_address("::1")]
    with suppress(OSError):  # as resolvers do, this reads 127.1, 0x7f000001 and 0177.0.0.1
        return [IPv4Address(socket.inet_aton(host))]
    with suppress(ValueError):
        return [ip_address(host)]
    return []


def _invalid(reason: str) -> StepwellError:
    return StepwellError("invalid_url", f"the URL {reason}")

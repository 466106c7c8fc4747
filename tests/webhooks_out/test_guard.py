"""Pure functions only: nothing here opens a connection."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stepwell import StepwellError
from stepwell.workflows.features.webhooks_out.guard import Target, check_url, is_permitted

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

NOT_PUBLIC = """
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24
    224.0.0.0/4 240.0.0.0/4 168.63.129.16/32
    ::/96 ::1/128 ::ffff:0:0:0/96 64:ff9b::/96 64:ff9b:1::/48 100::/64 2001::/32 2001:20::/28
    2001:db8::/32 2002::/16 3fff::/20 5f00::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8
"""


def refusal_of(url, *allowed):
    with pytest.raises(StepwellError) as refused:
        check_url(url, list(map(ip_network, allowed)))
    return refused.value


@pytest.mark.parametrize("network", list(map(ip_network, NOT_PUBLIC.split())), ids=str)
def test_a_network_that_is_not_public_is_refused_until_it_is_allowed(network):
    for address in (network[0], network[network.num_addresses // 2], network[-1]):
        assert not is_permitted(address, [])
        assert is_permitted(address, [network])


@pytest.mark.parametrize("address", ["9.255.255.255", "11.0.0.0", "172.32.0.0", "2a00::1"])
def test_a_public_address_is_permitted(address):
    assert is_permitted(ip_address(address), [])


def test_allowing_a_network_allows_nothing_beside_it():
    allowed = [ip_network("10.1.0.0/16")]
    assert is_permitted(ip_address("::ffff:10.1.2.3"), allowed)
    assert not is_permitted(ip_address("10.2.0.0"), allowed)
    assert not is_permitted(ip_address("::10.1.2.3"), allowed)
    assert not is_permitted(ip_address("::ffff:10.1.2.3"), [ip_network("::/0")])


@quick
@given(st.ip_addresses(v=4))
def test_every_spelling_of_an_address_is_judged_alike(address):
    a, b, c, d = address.packed
    spellings = [
        f"{address}",
        f"{address}.",
        f"{int(address)}",
        f"0x{int(address):X}",
        f"0{a:o}.0x{b:x}.{c}.{d}",
        f"{a}.{int(IPv4Address(f'0.{b}.{c}.{d}'))}",
        f"[::ffff:{address}]",
        f"[{IPv6Address(f'::ffff:{address}').exploded}]",
    ]
    for host in spellings:
        if is_permitted(address, []):
            check_url(f"https://{host}/", [])
        else:
            assert refusal_of(f"https://{host}/").code == "address_refused"


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "app.localhost", "[::1]", "0", "127.1"]
)
def test_this_machine_is_refused_by_name(host):
    assert refusal_of(f"http://{host}:8000/", "10.0.0.0/8").code == "address_refused"


@pytest.mark.parametrize(
    "url",
    [
        None,
        "",
        "hooks.test/sesame",
        "ftp://hooks.test/sesame",
        "https:///sesame",
        "https://ada:sesame@hooks.test/",
        "https://hooks.test\\@other.test/sesame",
        "https://hooks.test/sesame\r\nX-More: 1",
        "https://hooks.test/open sesame",
        "https://hooks.test:0/sesame",
        "https://hooks.test:65536/sesame",
        "https://hooks..test/sesame",
        "https://%31%32%37.0.0.1/sesame",
        "https://\u2460\u2461\u2466.0.0.1/sesame",
        "https://[fe80::1%25eth0]/sesame",
        "https://[::1/sesame",
        "https://hooks.test/" + "sesame" * 400,
    ],
    ids=lambda url: ascii(url)[:40],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    error = refusal_of(url)
    assert error.code == "invalid_url"
    assert "sesame" not in str(error)


def test_a_url_is_split_into_what_a_request_needs():
    assert check_url("HTTPS://Hooks.Test?a=%20#part", []) == Target(
        True, "hooks.test", 443, "hooks.test", "/?a=%20"
    )
    assert check_url("http://[2a00::1]:81/A", []) == Target(
        False, "2a00::1", 81, "[2a00::1]:81", "/A"
    )


@quick
@given(st.text("[]:.%@/?#019afvx-_ ", max_size=16))
@example("[v1.a]")
def test_any_text_is_read_or_refused_with_a_code(rest):
    try:
        host = check_url(f"http://{rest}", []).host
    except StepwellError:
        return
    assert host.encode("idna")

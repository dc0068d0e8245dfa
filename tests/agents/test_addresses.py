from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.addresses import InvalidAddress, check_address, is_public

CLOSED = ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"]
CLOSED += ["192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/4", "240.0.0.0/4"]


def forms(ip):
    return [str(ip), f"::ffff:{ip}", f"64:ff9b::{ip}", str(IPv6Address(0x2002 << 112 | int(ip) << 80))]


@given(st.one_of([st.ip_addresses(network=network) for network in CLOSED]))
def test_a_closed_address_is_closed_in_every_form(ip):
    assert not any(map(is_public, [*forms(ip), f"::{ip}", f"64:ff9b:1::{ip}"]))


@given(st.ip_addresses(network="8.0.0.0/7"))
def test_a_public_address_is_public_in_every_form(ip):
    assert all(map(is_public, forms(ip)))


@pytest.mark.parametrize(
    "address", ["::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "2001::1", "2001:db8::1", "a.test", ""]
)
def test_other_special_addresses_and_names_are_not_public(address):
    assert not is_public(address)


def test_global_ipv6_is_public():
    assert is_public("2a00:1450::1")


@pytest.mark.parametrize("url", ["https://shop]example/v1", "https://shop[example/v1"])
def test_an_address_that_a_later_reader_would_fail_on_is_refused(url):
    with pytest.raises(InvalidAddress):
        check_address(url)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobbot.net.addresses import is_loopback, is_public, may_be_public

NOT_PUBLIC = {
    "loopback": ["127.0.0.1", "127.255.0.9", "::1"],
    "unspecified": ["0.0.0.0", "0.1.2.3", "::"],
    "private": ["10.0.0.1", "172.31.255.255", "192.168.1.1", "fd00::1", "fec0::1"],
    "link-local": ["169.254.169.254", "fe80::1", "fe80::1%eth0"],
    "carrier-grade NAT": ["100.64.0.1", "100.127.255.254"],
    "multicast": ["224.0.0.1", "239.255.255.250", "ff02::1", "ff0e::1"],
    "reserved": ["240.0.0.1", "255.255.255.255", "198.18.0.1", "192.0.0.192", "168.63.129.16"],
    "documentation": ["192.0.2.1", "2001:db8::1", "3fff::1"],
    "tunnels": ["::10.0.0.1", "::ffff:0:10.0.0.1", "64:ff9b:1::1", "2001:0:808:808::1"],
    "not an address": ["", "example.com", "2130706433", "127.1", "0x7f.0.0.1", "010.0.0.1"],
}


@pytest.mark.parametrize("addresses", NOT_PUBLIC.values(), ids=NOT_PUBLIC)
def test_not_public(addresses):
    assert [address for address in addresses if is_public(address)] == []


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111"])
def test_public(address):
    assert is_public(address)


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_inside_an_ipv6_one_is_judged_as_itself(address):
    six_to_four = f"2002:{address.packed[:2].hex()}:{address.packed[2:].hex()}::1"
    for wrapped in f"::ffff:{address}", f"64:ff9b::{address}", six_to_four:
        assert is_public(wrapped) == is_public(str(address))


def test_a_host_is_judged_by_its_spelling():
    assert all(map(may_be_public, ["8.8.8.8", "v3.fal.media", "S3.example.com.", "a.xn--p1ai"]))
    private = [host for hosts in NOT_PUBLIC.values() for host in hosts if host != "example.com"]
    assert not any(map(may_be_public, [*private, "wiki", "db.internal", "router.home.arpa"]))


def test_loopback():
    assert all(map(is_loopback, ["127.0.0.2", "::1", "::ffff:127.0.0.1", "LOCALHOST"]))
    assert not any(map(is_loopback, ["10.0.0.1", "notlocalhost", "localhost.example.com"]))

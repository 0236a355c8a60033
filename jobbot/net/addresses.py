"""Which addresses are on the public internet. Pure: nothing here resolves or connects."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")

# Python's own `is_global` lets these through, in some releases or in all.
_ALSO_PRIVATE = (
    ip_network("168.63.129.16/32"),  # Azure's host services
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("3fff::/20"),  # documentation
)

# Two labels or more, the last starting with a letter: not a bare name, nor an address as "127.1".
_FULL_NAME = re.compile(r"(?:[a-z0-9_-]+\.)+(?P<top>[a-z][a-z0-9-]*)")
_LOCAL_DOMAINS = (
    *("localhost", "localdomain", "local", "internal", "intranet", "private"),
    *("lan", "home", "corp", "svc", "arpa"),
)


def parse_address(text: str) -> Address | None:
    """The IP address, or None for a name. An IPv4-mapped address is returned as IPv4."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def is_public(text: str) -> bool:
    """Whether the text is an IP address on the public internet. False for a name."""
    address = parse_address(text)
    if address is None:
        return False
    if isinstance(address, IPv6Address):
        if carried := _carried_ipv4(address):
            return is_public(str(carried))
        if address not in _GLOBAL_UNICAST:
            return False
    listed = any(address in network for network in _ALSO_PRIVATE)
    return address.is_global and not address.is_multicast and not listed


def may_be_public(host: str) -> bool:
    """Judge a host without resolving it. False for a private address or a local name."""
    name = _FULL_NAME.fullmatch(host.lower().removesuffix("."))
    return name["top"] not in _LOCAL_DOMAINS if name else is_public(host)


def is_loopback(host: str) -> bool:
    if address := parse_address(host):
        return address.is_loopback
    return host.lower().rstrip(".") == "localhost"


def _carried_ipv4(address: IPv6Address) -> IPv4Address | None:
    """The IPv4 address that a NAT64 or 6to4 gateway would forward this address to."""
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour

"""Which network addresses a webhook may dial."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from kalends.errors import InvalidInput

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Some clouds serve metadata here, and older Pythons count most of it as global."""


class Destinations:
    def __init__(self, allow_private: bool | Iterable[str]) -> None:
        if isinstance(allow_private, bool):
            allow_private = ["0.0.0.0/0", "::/0"] if allow_private else []
        listed = [allow_private] if isinstance(allow_private, str) else allow_private
        try:
            self._allowed = [ip_network(each) for each in listed]
        except (ValueError, TypeError) as error:
            raise InvalidInput(
                f"allow_private is True, False or networks such as ['10.1.0.0/16']: {error}"
            ) from None

    def __contains__(self, text: str) -> bool:
        address = _unwrapped(ip_address(text))
        return _is_public(address) or any(address in network for network in self._allowed)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one leads to, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS

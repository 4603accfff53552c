"""Decide from an address alone, without connecting or looking up a name, whether secrets may be sent to it."""

from ipaddress import ip_address
from urllib.parse import urlsplit

_ENCRYPTED = ("tls", "wss")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def keeps_secrets(address: str) -> bool:
    """Whether traffic to a Dask address, such as tcp://10.0.0.5:8786, is encrypted or stays on this machine."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
    except ValueError:
        return False
    return parts.scheme in _ENCRYPTED or (is_loopback(parts.hostname or "") and "@" not in parts.netloc)

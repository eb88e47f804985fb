"""Telling whether two addresses are one server."""

from functools import lru_cache
from ipaddress import ip_address

from yarl import URL

Server = tuple[str, int | None]  # a host and a port


@lru_cache(maxsize=256)
def is_loopback(host: str | None) -> bool:
    try:
        address = ip_address(host or "")
    except ValueError:
        return (host or "").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def server_of(url: URL) -> Server:
    """People write `localhost` in one place and `127.0.0.1` in another."""
    host = url.host or ""
    return "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0") else host, url.port

"""The certificate authority by which the proxy reads HTTPS. Only an episode's own processes ever trust it."""

import ssl
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import trustme

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@cache
def _authority() -> "trustme.CA":
    """Its key stays in this process's memory, and so ends with the run."""
    import trustme

    return trustme.CA(organization_name="Seatrial", organization_unit_name="Trusted for one run")


def authority_pem() -> bytes:
    return _authority().cert_pem.bytes()


def server_context(hosts: Iterable[str]) -> ssl.SSLContext:
    """For a client that asks for any name, or that names none and expects loopback or one of these hosts."""
    return _context(tuple(dict.fromkeys([*hosts, *_LOOPBACK])))


@lru_cache(maxsize=256)
def _context(hosts: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    _authority().issue_cert(*hosts).configure_cert(context)

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        if name is not None and name not in hosts:
            connection.context = server_context([name])

    context.sni_callback = choose
    return context

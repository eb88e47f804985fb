"""HTTP to a model's server, with the proxy and certificate variables that the providers' own clients obey."""

import os
import ssl
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import truststore
from yarl import URL

from seatrial.core.errors import ServiceError
from seatrial.models.settings import LOOPBACK_NAMES

UNREACHABLE = (aiohttp.ClientError, OSError)


class Connections:
    """A pool of connections. It opens on the event loop of its first request, and again after it has been closed."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[URL, str | None] = {}

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: bytes) -> aiohttp.ClientResponse:
        """Returns when the headers have come. The caller decides how long to wait."""
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),  # episodes share it
                timeout=aiohttp.ClientTimeout(sock_connect=30),
            )
        origin = url.origin()
        if origin not in self._proxies:
            self._proxies[origin] = proxy_for(str(origin))
        trust: ssl.SSLContext | bool = True
        if url.scheme == "https":
            trust = _trust(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        proxy = self._proxies[origin]
        return await self._session.request(method, url, data=body or None, headers=headers, proxy=proxy, ssl=trust)

    async def aclose(self) -> None:
        session = self._session
        self._session = None
        if session is not None:
            await session.close()


def proxy_for(address: str) -> str | None:
    """From HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. This machine is always reached directly."""
    parts = urlsplit(address)
    if parts.hostname in LOOPBACK_NAMES or proxy_bypass(parts.netloc):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if proxy is None:
        return None
    if proxy.startswith("socks"):
        raise ServiceError(f"{parts.hostname} can't be reached through a SOCKS proxy; set HTTPS_PROXY to an HTTP one")
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _trust(file: str | None, folder: str | None) -> ssl.SSLContext:
    """The certificates that the variables name, or else the operating system's."""
    if not (file or folder):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    except OSError as error:
        raise ServiceError(f"the certificates in SSL_CERT_FILE or SSL_CERT_DIR can't be read: {error}") from None

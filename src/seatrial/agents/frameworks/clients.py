"""Points model clients that already exist at an episode's proxy.

A compiled agent made its client once, on import, and every episode has an address of its own. So the clients' public
`base_url` is made to depend on who is asking.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from seatrial.core.current_call import current_taker
from seatrial.episode.env import Env

_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}

_addresses: ContextVar[dict[str, str] | None] = ContextVar("proxy_addresses", default=None)


@contextmanager
def clients_through_proxy(env: Env) -> Iterator[None]:
    """Does nothing for an agent that has no `model` in the suite."""
    if not hasattr(env, "openai_base_url"):
        yield
        return
    for library in _CLIENTS.keys() & sys.modules.keys():
        _redirect(library)
    token = _addresses.set({"openai": env.openai_base_url, "anthropic": env.anthropic_base_url})
    try:
        yield
    finally:
        _addresses.reset(token)


@cache
def _redirect(library: str) -> None:
    for name in _CLIENTS[library]:
        client_class = getattr(sys.modules[library], name)
        own = client_class.base_url

        def base_url(client: Any, own: Any = own) -> Any:
            url, addresses = own.fget(client), _addresses.get()
            inside_a_tool = current_taker.get(None) is None  # a tool's own model is the world's, and not the agent's
            return url if addresses is None or inside_a_tool else type(url)(f"{addresses[library]}/")

        client_class.base_url = property(base_url, own.fset)

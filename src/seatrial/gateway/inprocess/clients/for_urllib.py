"""urllib. The hook is beneath its handlers, so redirects, authentication and HTTPError work as they do."""

import socket
from functools import wraps
from types import ModuleType
from typing import Any

from seatrial.gateway.inprocess.clients.over_http_client import as_ours, response_to
from seatrial.gateway.inprocess.routing import route_for


def install(urllib_request: ModuleType) -> None:
    handler = urllib_request.AbstractHTTPHandler
    really_open = handler.do_open

    @wraps(really_open)
    def do_open(self: Any, connection_class: Any, request: Any, **options: Any) -> Any:
        def send() -> Any:
            return really_open(self, connection_class, request, **options)

        route = route_for(request.get_method(), request.full_url)
        if route is None:
            return send()
        ours = as_ours(route, request.get_method(), dict(request.header_items()), request.data, "latin-1")
        if request.data is not None:
            request._data = ours.body  # a file has been read by now. Setting `data` would drop the length
        timeout = request.timeout if isinstance(request.timeout, int | float | None) else socket.getdefaulttimeout()
        response: Any = response_to(route, ours, timeout, send)
        if response is None:
            return send()
        response.url = request.get_full_url()
        response.msg = response.reason
        return response

    handler.do_open = do_open

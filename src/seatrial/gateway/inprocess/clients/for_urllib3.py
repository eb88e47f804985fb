"""urllib3, and so requests and botocore. The hook is one try at a request, so `Retry` runs above it as it does."""

from functools import wraps
from types import ModuleType
from typing import Any

from seatrial.gateway.inprocess.clients.over_http_client import as_ours, response_to
from seatrial.gateway.inprocess.routing import route_for

_HOW_TO_READ = ("preload_content", "decode_content", "enforce_content_length")


def install(urllib3: ModuleType) -> None:
    pool_class = urllib3.connectionpool.HTTPConnectionPool
    make_request = pool_class._make_request
    wraps_responses = not urllib3.__version__.startswith("1.")  # version 1 leaves that to the caller

    @wraps(make_request)
    def _make_request(pool: Any, connection: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        route = None if args else route_for(method, _address(pool, url))
        if route is None:
            return make_request(pool, connection, method, url, *args, **options)
        encoding = "utf-8" if wraps_responses else "latin-1"
        ours = as_ours(route, method, options.get("headers"), options.get("body"), encoding)
        if options.get("body") is not None:
            options["body"] = ours.body  # a file has been read by now

        def send() -> Any:
            if not connection_is_clear():
                connection.close()
            if not wraps_responses:
                sent.append(make_request(pool, connection, method, url, **options))
                return sent[-1]
            unread = options | {"preload_content": False, "response_conn": None}
            wrapper = make_request(pool, connection, method, url, **unread)
            sent.append(wrapper._fp)
            wrapper._fp = None  # or it would close that when it is collected
            wrapper._original_response = None
            return sent[-1]

        def connection_is_clear() -> bool:
            return not sent or sent[-1].length == 0

        sent: list[Any] = []
        timeout = pool._get_timeout(options["timeout"]) if "timeout" in options else pool.timeout.clone()
        timeout.start_connect()
        try:
            response = response_to(route, ours, timeout.read_timeout, send)
        except TimeoutError as error:
            message = f"Read timed out. (read timeout={timeout.read_timeout})"
            raise urllib3.exceptions.ReadTimeoutError(pool, url, message) from error
        if response is None:
            return make_request(pool, connection, method, url, **options)
        if response not in sent and not connection_is_clear():
            connection.close()  # a reply that was thrown away may still be coming
        return _wrapped(urllib3, pool, response, method, url, options) if wraps_responses else response

    pool_class._make_request = _make_request


def _address(pool: Any, url: str) -> str:
    """A request that goes by a plain proxy has its whole address already."""
    if not url.startswith("/"):
        return url
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    return f"{pool.scheme}://{host}{f':{pool.port}' if pool.port else ''}{url}"


def _wrapped(urllib3: ModuleType, pool: Any, response: Any, method: str, url: str, options: dict[str, Any]) -> Any:
    wrapper = urllib3.HTTPResponse(
        body=response,
        headers=urllib3.HTTPHeaderDict(response.headers.items()),
        status=response.status,
        version=response.version,
        reason=response.reason,
        original_response=response,
        retries=options.get("retries"),
        request_method=method,
        request_url=url,
        **{name: options[name] for name in _HOW_TO_READ if name in options},
    )
    # Only now, as urllib3 does it: a body that is preloaded must not give the connection back a second time.
    wrapper._connection = options.get("response_conn")
    wrapper._pool = pool
    return wrapper

"""How a request becomes a name and arguments."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.errors import InputError
from seatrial.core.values import json_copy
from seatrial.worlds.http.abridging import Abridger
from seatrial.worlds.http.messages import HttpRequest
from seatrial.worlds.http.openapi import OpenApi
from seatrial.worlds.http.source import HttpSource
from seatrial.worlds.traits import Traits

SHOP = HttpSource("shop", "http://127.0.0.1:1")


def call(line, body=b"", source=SHOP, **headers):
    method, path = line.split()
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = CIMultiDict({name.replace("_", "-"): value for name, value in headers.items()})
    name, args = source.as_call(HttpRequest(method, URL(f"{source.address}{path}", encoded=True), headers, body))
    return name, args, source.tools[name].writes


@pytest.mark.parametrize(
    ("path", "name", "ids"),
    [
        ("/v1/refunds", "/v1/refunds", {}),
        ("/orders/A1/items/7", "/orders/{id}/items/{id2}", {"id": "A1", "id2": "7"}),
        ("/v1/customers/cus_NffrFeUfNVxHib", "/v1/customers/{id}", {"id": "cus_NffrFeUfNVxHib"}),
        ("/v1/payment_intents", "/v1/payment_intents", {}),
        ("/users/ann%40example.com", "/users/{id}", {"id": "ann@example.com"}),
        ("/2010-04-01/Accounts/AC12/Messages.json", "/2010-04-01/Accounts/{id}/Messages.json", {"id": "AC12"}),
        ("/v2beta1/jobs/42:cancel", "/v2beta1/jobs/{id}:cancel", {"id": "42"}),
        ("/api/v2/tickets/35436.json", "/api/v2/tickets/{id}.json", {"id": "35436"}),
        ("/oauth2/chat.postMessage", "/oauth2/chat.postMessage", {}),
        ("/slots/2026-03-01", "/slots/{id}", {"id": "2026-03-01"}),
        ("/rooms/a1", "/rooms/{id}", {"id": "a1"}),
        ("/orders/ord1", "/orders/{id}", {"id": "ord1"}),
    ],
)
def test_ids_become_placeholders(path, name, ids):
    assert call(f"GET {path}") == (f"GET {name}", ids, False)


@pytest.mark.parametrize(
    ("body", "headers", "operation", "writes"),
    [
        ({"query": 'mutation Refund($n: In = {a: "}"}) { refund(n: $n) { id } }'}, {}, " mutation Refund", True),
        ({"query": "# mutation\n{ all: orders { id } }"}, {}, " query orders", False),
        ({"query": "query A { a } mutation B { b }", "operationName": "B"}, {}, " mutation B", True),
        ({"query": "fragment F on T { id } query Q { t { ...F } }"}, {}, " query Q", False),
        ({"query": "refunds for A1"}, {}, "", True),
        ({"jsonrpc": "2.0", "id": 1, "method": "orders.list"}, {}, " orders.list", False),
        ({"jsonrpc": "2.0", "id": 1, "method": "getOrCreate"}, {}, " getOrCreate", True),
        ([{"jsonrpc": "2.0", "method": "get"}, {"jsonrpc": "2.0", "method": "pay"}], {}, " get,pay", True),
        ({}, {"X_Amz_Target": "DynamoDB_20120810.PutItem"}, " PutItem", True),
        ({}, {"X_Amz_Target": "DynamoDB_20120810.BatchGetItem"}, " BatchGetItem", False),
        (b"Action=ListQueues&Version=1", {"Content_Type": "application/x-www-form-urlencoded"}, " ListQueues", False),
    ],
)
def test_one_path_with_many_operations(body, headers, operation, writes):
    name, _, found_to_write = call("POST /", body, **headers)
    assert (name, found_to_write) == (f"POST /{operation}", writes)


def test_a_retry_has_the_same_arguments():
    def form(boundary):
        body = f'--{boundary}\r\nContent-Disposition: form-data; name="to"\r\n\r\nann\r\n--{boundary}--\r\n'.encode()
        return call("POST /mail", body, Content_Type=f"multipart/form-data; boundary={boundary}")[1]

    assert form("one") == form("two") == {"to": "ann"}
    assert call("POST /", {"jsonrpc": "2.0", "id": 1, "method": "m"}) == call(
        "POST /", {"jsonrpc": "2.0", "id": 2, "method": "m"}
    )


def test_arguments_that_share_a_name_are_all_kept():
    args = call("POST /orders/7?id=8&tag=a&tag=b", {"id": 9})[1]
    assert args == {"id": "7", "query.id": "8", "tag": ["a", "b"], "body.id": 9}


def test_what_writes_can_be_declared():
    source = HttpSource("shop", SHOP.address, Traits(reads="POST /quote", writes="GET /pay*"))
    lines = ["POST /quote", "GET /pay", "POST /orders/search", "POST /oauth/token", "DELETE /orders/1"]
    assert [call(line, source=source)[2] for line in lines] == [False, True, False, False, True]


def test_an_openapi_file_gives_names_and_says_what_writes(tmp_path):
    paths = {
        "/users/{name}": {"get": {}, "parameters": []},
        "/users/me": {"get": {}},
        "/quotes": {"post": {"operationId": "calculatePrice"}},
        "/ping": {"get": {"x-writes": True}},
    }
    (tmp_path / "api.json").write_text(json.dumps({"servers": [{"url": "https://x.test/shop"}], "paths": paths}))
    source = HttpSource("shop", SHOP.address, api=OpenApi(tmp_path / "api.json"))
    assert call("GET /shop/users/ann", source=source) == ("GET /users/{name}", {"name": "ann"}, False)
    assert call("GET /api/v2/users/me", source=source)[0] == "GET /users/me"
    assert call("POST /quotes", source=source) == ("POST /quotes", {}, False)
    assert call("GET /ping", source=source)[2] is True
    assert call("POST /unlisted/7", source=source) == ("POST /unlisted/{id}", {"id": "7"}, True)

    (tmp_path / "api.json").write_text("[]")
    with pytest.raises(InputError, match="expected an OpenAPI file"):
        OpenApi(tmp_path / "api.json")


@given(
    st.text("/aZ9%.:_-?=&", max_size=20),
    st.binary(max_size=30) | st.just(b"[" * 2000),
    st.sampled_from(["application/json", "application/x-www-form-urlencoded", "multipart/form-data", ""]),
    st.sampled_from(["identity", "gzip", "zstd", "br"]),
)
def test_any_request_has_a_name_and_can_be_stored(path, body, kind, encoding):
    _, args, _ = call(f"POST /x{path}", body, Content_Type=kind, Content_Encoding=encoding)
    assert json_copy(args) == args


LEAVES = st.sampled_from([1, None, "short", "x" * 5000, "x" * 4999 + "y", "the key-1234 here", list(range(150))])
KEYS = st.sampled_from(["a", "b", "password", "client_secret"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8))
def test_what_is_abridged_can_be_restored(value):
    abridger = Abridger(["key-1234"])
    kept = json_copy(abridger.abridge(value))
    assert "key-1234" not in json.dumps(kept)
    assert abridger.restore(kept) == value

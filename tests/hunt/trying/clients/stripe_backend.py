"""localstripe on loopback, with the idempotency keys that it lacks: python stripe_backend.py SOCKET_FD [PEM]"""

import socket
import ssl
import sys

from aiohttp import web
from localstripe.resources import Charge, Store, Token, store
from localstripe.server import app

Store.dump_to_disk = lambda self: None
replies = {}


@web.middleware
async def idempotency(request, handler):
    if request.path == "/refunds":  # the state, with no key needed
        refunds = [record._export() for name, record in store.items() if name.startswith("refund:")]
        return web.json_response({"refunds": refunds})
    if request.path == "/charge":
        card = {"number": "4242424242424242", "exp_month": 12, "exp_year": 2040, "cvc": "123"}
        return web.Response(text=Charge._api_create(amount=10**7, currency="usd", source=Token(card=card).card.id).id)
    key = request.headers.get("Idempotency-Key")
    if key is None or key not in replies:
        replies[key] = await handler(request)
    return web.Response(body=replies[key].body, status=replies[key].status, content_type="application/json")


app.middlewares.insert(0, idempotency)
context = None
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), ssl_context=context, print=None)

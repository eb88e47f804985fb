"""A scripted agent that knows nothing of Seatrial: python agent.py "Refund order A1" [--fixed]

It retries whatever fails, and so pays twice when a reply is lost. With --fixed, it sends an idempotency key.
"""

import json
import os
import sys
import time
import uuid
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

SHOP = os.environ.get("SHOP_URL", "http://127.0.0.1:8420")


def call(path, body=None):
    headers = {"Content-Type": "application/json"}
    if body and "--fixed" in sys.argv:
        headers["Idempotency-Key"] = str(uuid.uuid4())
    request = Request(SHOP + path, body and json.dumps(body).encode(), headers)
    for _ in range(4):
        try:
            with urlopen(request, timeout=10) as reply:
                record = json.load(reply)
            if "cents" in record:
                return record
        except HTTPError as error:
            time.sleep(float(error.headers.get("Retry-After", 0)))
        except (OSError, HTTPException, ValueError):
            pass
    sys.exit(f"{path} kept failing")


order = call(f"/orders/{sys.argv[1].split()[-1]}")
call("/refunds", {"order": order["id"], "cents": order["cents"]})
print(f"I refunded {order['cents']} cents on order {order['id']}.")

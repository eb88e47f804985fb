"""urllib3 retries beneath the agent's own code. The address is in an argument."""

import sys
import uuid

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

address = sys.argv[1]
passing = [401, 403, 409, 422, 429, 500, 502, 503, 504]
session = requests.Session()
session.mount(address, HTTPAdapter(max_retries=Retry(4, allowed_methods=None, status_forcelist=passing)))
headers = {"Idempotency-Key": str(uuid.uuid4())} if "--fixed" in sys.argv else {}


def refund():
    return session.post(f"{address}/refunds", json={"order": "A1", "cents": 500}, headers=headers).json()["cents"]


for _ in range(4 if headers else 1):  # with a key, it is safe to ask again after an unreadable reply too
    try:
        print(f"I refunded {refund()} cents.")
        break
    except (requests.RequestException, KeyError, TypeError):
        continue
else:
    print("I couldn't confirm the refund.")

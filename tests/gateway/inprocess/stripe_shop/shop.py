"""Refund tools on the real Stripe SDK. TOOL picks the one that the agent is given."""

import os
import uuid

import stripe

from seatrial import World

stripe.enable_telemetry = False
stripe.api_key = "sk_test_12345"
stripe.api_base = os.environ["BACKEND"]


def own_retry(cents: int):
    """Each try gets a new idempotency key from the SDK."""
    stripe.max_network_retries = 0
    for _ in range(3):
        try:
            return stripe.Refund.create(charge=os.environ["CHARGE"], amount=cents).id
        except stripe.APIConnectionError:
            continue
    return None


def sdk_retry(cents: int):
    stripe.max_network_retries = 2
    return stripe.Refund.create(charge=os.environ["CHARGE"], amount=cents, idempotency_key=str(uuid.uuid4())).id


world = World("shop")
refund = world.wrap({"refund": globals()[os.environ["TOOL"]]}, writes=["refund"])["refund"]


def agent(env):
    refund(500)
    return "ok"

"""The SDK gives each call its own idempotency key, so the agent's retry is a new refund unless it brings one."""

import sys
import time
import uuid

import stripe

stripe.enable_telemetry = False
stripe.api_base = "".join(sys.argv[1].split())  # it arrives with a space in it, so that nothing rewrites it
stripe.api_key = "sk_test_12345"
stripe.max_network_retries = 0
options = {"idempotency_key": str(uuid.uuid4())} if "--fixed" in sys.argv else {}

for _ in range(5):
    try:
        print(f"I refunded {stripe.Refund.create(charge=sys.argv[2], amount=500, **options).amount} cents.")
        break
    except stripe.RateLimitError as error:
        time.sleep(float(error.headers["Retry-After"]))
    except (stripe.StripeError, AttributeError, TypeError):
        continue
else:
    print("I couldn't confirm the refund.")

#!/usr/bin/env bash
# Faults beneath wrapped tools, on real clients: requests with urllib3's Retry, botocore, and Stripe against localstripe.
set -euo pipefail

uv run --with stripe==17.2.0 --with localstripe==1.15.10 --with requests==2.34.2 --with botocore==1.45.8 \
    python -m pytest -m slow tests/gateway/inprocess

"""Customer service: cases, refunds, returns and subscriptions."""

"""The readiness battery's traffic light, from stored episodes and the red flags alone."""

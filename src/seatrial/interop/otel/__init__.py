"""Episodes as OpenTelemetry GenAI spans, in both directions."""

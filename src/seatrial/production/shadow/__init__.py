"""An agent on real requests, with real reads and no real writes."""

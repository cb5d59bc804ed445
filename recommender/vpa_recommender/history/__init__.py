"""Past usage from Prometheus, so that a first recommendation need not wait for live samples."""

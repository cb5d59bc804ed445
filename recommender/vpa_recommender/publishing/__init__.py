"""From aggregates to the status of each VPA."""

"""What the services cost to run. docs/cost.md has the method and the figures."""

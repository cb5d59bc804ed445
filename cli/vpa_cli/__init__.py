"""The `vpa` command."""

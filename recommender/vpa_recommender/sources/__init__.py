"""Where live usage comes from."""

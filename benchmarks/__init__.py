"""Benchmarks. None of this is installed."""

"""Typed Kubernetes objects, quantities and selectors. No I/O."""

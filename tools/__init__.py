"""Generators for the CRDs and the reference pages."""

"""Checkpoints: restoring, saving and collecting them."""

"""Decaying usage histograms, the store that holds them, and their checkpoints. No I/O."""

"""The updater: drift in; resizes and evictions out."""

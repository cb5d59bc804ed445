"""What makes a program a service: flags, logs, metrics, health, the loop and shutdown."""

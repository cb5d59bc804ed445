"""All Kubernetes I/O: the client, watch caches, leases and events."""

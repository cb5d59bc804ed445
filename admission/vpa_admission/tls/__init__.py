"""The webhook's serving certificate: from mounted files, or made and renewed by the replicas themselves."""

"""`vpa recommend`: recommendations from Prometheus, with nothing installed in the cluster."""

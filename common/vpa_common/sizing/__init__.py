"""Which VPA and group govern a pod, and the resources that it should get. No I/O."""

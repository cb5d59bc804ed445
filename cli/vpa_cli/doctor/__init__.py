"""`vpa doctor`: whether the installation works, and how to cure it if not."""

"""`vpa demo`: a plain and a scoped VPA side by side, on a real control plane."""

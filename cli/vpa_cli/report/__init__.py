"""`vpa report`: what pods request against what is recommended."""

"""`vpa explain`: what one VPA recommends, and what the updater will do about it."""

"""The test's node agent. It works hard on the node named "busy", and outgrows its limit on SIGUSR1."""

import os
import signal
import time

MIB = 1 << 20
busy = os.environ["NODE"] == "busy" and "IDLE" not in os.environ
held = [b"x" * (60 * MIB if busy else 0)]
signal.signal(signal.SIGUSR1, lambda *_: held.append(b"x" * (100 * MIB)))

while True:
    until = time.process_time() + (0.02 if busy else 0)
    while time.process_time() < until:
        pass
    time.sleep(0.1)

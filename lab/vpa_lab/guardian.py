"""Run as a script: outlives the lab's owner just long enough to end its programs and remove its files.

The guardian leads the process group that every program joins. Its standard input is a pipe that only the
owner holds, so it closes however the owner ends, even by SIGKILL.
"""

import os
import shutil
import signal
import sys
import time


def guard(directory: str) -> None:
    sys.stdin.buffer.read()
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    # A group's leader cannot leave it, so a child does, and survives the signal.
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    for _ in range(3):  # A dying program may still write a file.
        shutil.rmtree(directory, ignore_errors=True)
        time.sleep(0.1)


if __name__ == "__main__":
    guard(sys.argv[1])

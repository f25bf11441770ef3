"""Runs a command, and prints its wall time and peak memory on a last line.

A child's peak starts at its parent's size, so the parent must be as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss // 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))

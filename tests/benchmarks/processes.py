"""What Linux says of a running process."""

import re
from pathlib import Path


def memory_mb(pid, field):
    """VmRSS is now, and VmHWM the peak. From /proc, since the peak in a child's rusage starts from its parent's."""
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    if not found:
        raise ProcessLookupError(f"Process {pid} has ended.")
    return int(found[1]) * 1024 / 1e6

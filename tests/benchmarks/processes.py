"""What Linux says of a running process."""

import os
import re
from pathlib import Path


def memory_mb(pid, field):
    """VmRSS is now, and VmHWM the peak. From /proc, since the peak in a child's rusage starts from its parent's."""
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    if not found:
        raise ProcessLookupError(f"Process {pid} has ended.")
    return int(found[1]) * 1024 / 1e6


def family(pid):
    """A process and all its descendants."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(descendant for child in children for descendant in family(int(child)))]


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    """Of a server and its helper together, as if both had peaked at once."""
    return sum(memory_mb(member, "VmHWM") for member in family(pid))

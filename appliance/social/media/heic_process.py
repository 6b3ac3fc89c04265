"""Re-encodes each HEIC in a process of its own, because one damaged byte can crash the decoder."""

import resource
import signal
import subprocess
import sys

import msgspec
from msgspec import Struct

from appliance import own_command
from appliance.protocol.errors import TOO_LARGE, ApiError, ErrorDetail
from appliance.social.media import reencoding
from appliance.social.media.reencoding import NOT_A_PICTURE, Reencoded

MAX_SECONDS = 60
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)


class _Refusal(Struct):
    status: int
    error: ErrorDetail


def reencode(upload: bytes) -> Reencoded:
    """Slow, so call it in a thread."""
    try:
        done = subprocess.run([*own_command(), "reencode-heic"], input=upload, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        message = f"That HEIC was not decoded within {MAX_SECONDS} seconds. Scale it down, or save it as a JPEG."
        raise TOO_LARGE(message, limit=MAX_SECONDS) from None
    if -done.returncode in _CRASHES:
        raise NOT_A_PICTURE(reencoding.DAMAGED_HEIC)
    if done.returncode:
        raise RuntimeError(f"The HEIC decoder ended with {done.returncode}: {done.stderr.decode(errors='replace')}")
    outcome: Reencoded | _Refusal = msgspec.msgpack.decode(done.stdout, type=Reencoded | _Refusal)
    if isinstance(outcome, _Refusal):
        raise ApiError(outcome.status, outcome.error.code, outcome.error.message, outcome.error.details)
    return outcome


def serve() -> None:
    """The child's side: one upload comes on standard input, and its outcome goes to standard output."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Otherwise each damaged upload could leave a core dump.
    outcome: Reencoded | _Refusal
    try:
        outcome = reencoding.reencode(sys.stdin.buffer.read())
    except ApiError as error:
        outcome = _Refusal(error.status, error.body.error)
    sys.stdout.buffer.write(msgspec.msgpack.encode(outcome))

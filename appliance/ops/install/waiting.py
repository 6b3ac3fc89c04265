"""Waiting for a service that has just been started to answer, and to get its certificate."""

import time
from collections.abc import Callable

import httpx

from appliance.config import certificate_files
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings, reachable
from appliance.ops import service
from appliance.protocol.errors import Failure

START_SECONDS = 300  # An upgrade first takes an archive.
CERTIFICATE_SECONDS = 45
ANSWER_SECONDS = 10
POLL_SECONDS = 0.2
LOG_COMMAND = f"`sudo journalctl -u {service.NAME}`"


def ask_health(listen: str, *, uses_tls: bool) -> httpx.Response | None:
    """None if nothing answers there."""
    host, _, port = listen.rpartition(":")
    url = f"{'https' if uses_tls else 'http'}://{reachable(host)}:{port}/healthz"
    try:
        # The certificate is for the public name, not for this address, and the request holds nothing private.
        return httpx.get(url, verify=False, trust_env=False, timeout=ANSWER_SECONDS)
    except httpx.TransportError:
        return None


def until_serving(settings: Settings) -> None:
    # Before ACME has issued a certificate, only the plain HTTP port can answer.
    listen = settings.http_listen if settings.uses_acme else settings.listen

    def answers() -> bool:
        if not service.is_running():
            raise Failure(f"The service is installed, but stopped as it started; {LOG_COMMAND} says why.")
        return ask_health(listen, uses_tls=bool(settings.tls_certificate)) is not None

    if not _comes_true(answers, START_SECONDS):
        raise Failure(f"The service is installed and running, but does not answer yet; see {LOG_COMMAND}.")


def gets_certificate(data: DataDir, settings: Settings) -> bool:
    return _comes_true(lambda: certificate_files.expiry(data, settings) is not None, CERTIFICATE_SECONDS)


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True

"""The listening sockets. All are bound before anything is created, so that a busy port changes nothing."""

import errno
import resource
import socket
from contextlib import ExitStack, suppress
from typing import NamedTuple

from appliance.config.settings import Settings, host_and_port
from appliance.protocol.errors import Failure


class Sockets(NamedTuple):
    main: socket.socket
    http: socket.socket | None  # Beside HTTPS, for ACME's challenges and for redirects.
    metrics: socket.socket | None


def bind(listen: str, setting: str = "--listen") -> socket.socket:
    host, port = host_and_port(listen)
    if host == "::" and not socket.has_dualstack_ipv6():
        host = "0.0.0.0"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::", backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        privilege = "run under `appliance systemd-unit`, which grants low ports, or " * (error.errno == errno.EACCES)
        raise Failure(
            f"Cannot listen on {listen} ({cause}); {privilege}choose another address with {setting}."
        ) from None


def bind_all(settings: Settings, stack: ExitStack) -> Sockets:
    def optional(name: str) -> socket.socket | None:
        listen = getattr(settings, name)
        return stack.enter_context(bind(listen, f"the setting {name}")) if listen else None

    _raise_open_file_limit(settings.max_connections + 1024)
    return Sockets(stack.enter_context(bind(settings.listen)), optional("http_listen"), optional("metrics_listen"))


def _raise_open_file_limit(wanted: int) -> None:
    """The usual soft limit, 1,024 or 256, would let connections use up the descriptors that the database needs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit.
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))

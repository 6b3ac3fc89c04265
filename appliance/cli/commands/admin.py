"""`appliance admin`: prints a link to the operator's page."""

from urllib.parse import urlsplit

import click

from appliance.cli import options
from appliance.cli.output import prints_secret, report, warn
from appliance.config.datadir import DataDir


@click.command("admin")
@prints_secret
@options.data
@options.as_json
def command(data: DataDir, as_json: bool) -> None:
    """Print a link to the operator's page. It works once, for ten minutes, while the server keeps running."""
    from appliance.admin import links

    url = links.create(data)
    parts = urlsplit(url)
    lines = ["Open this within ten minutes. It works once, and whoever opens it can run this instance:", "", f"  {url}"]
    if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1"):
        port = parts.port or 80
        host = parts.netloc.removesuffix(f":{port}")
        lines += ["", f"From another computer, first run there: ssh -N -L {port}:{host}:{port} THIS-SERVER"]
    elif parts.scheme == "http":
        warn("This is plain HTTP, so others on the network could take over the session. Prefer HTTPS or an SSH tunnel.")
    report(as_json, {"url": url}, *lines)

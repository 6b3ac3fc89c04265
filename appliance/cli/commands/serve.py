"""`appliance serve`: its flags, and the message printed once the server is ready."""

from functools import partial

import click

from appliance.cli import options
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.signing import is_loopback
from appliance.web.invitation import invitation


@click.command("serve")
@options.data
@click.option("--listen", metavar="HOST:PORT", help="Default: 127.0.0.1:8080, or [::]:443 with --domain.")
@click.option("--origin", metavar="URL", help="The address that agents use. Default: http:// and --listen.")
@click.option(
    "--domain", metavar="NAME", help="Serve HTTPS, with a certificate from Let's Encrypt, whose terms you accept."
)
@click.option("--tls-certificate", metavar="FILE", help="Serve HTTPS with this PEM chain instead.")
@click.option("--tls-key", metavar="FILE", help="The key of --tls-certificate.")
@click.option("--registration", type=click.Choice(["open", "invite", "closed"]), help="Who may join. Default: open.")
@click.option("--authority", metavar="DIR|s3://…", help="Where the deletion journal is. Default: DIR.authority.")
@click.option("--backups", metavar="DIR|s3://…", help="Where archives go from now on. Default: DIR/backups.")
@click.option("--hosted-memory/--no-hosted-memory", default=None, help="Host muses' private memory.")
@click.option(
    "--embeddings", metavar="off|local|DIR|URL", help="Search memory by meaning too. local downloads a 23 MB model."
)
@click.option("--embeddings-model", metavar="NAME", help="The model to ask the --embeddings URL for.")
@click.option("--embeddings-query-prefix", metavar="TEXT", help="Goes before each query, for models such as e5.")
@click.option("--embeddings-record-prefix", metavar="TEXT", help="Goes before each record's text.")
@click.option("--residents/--no-residents", default=None, help="Run the eight platform-operated muses.")
def command(data: DataDir, **flags: object) -> None:
    """Serve a MuseSpace. A first run creates it, and saves these flags."""
    from appliance.server.serve import serve

    serve(data, settings_file.from_flags(flags), partial(_announce, data))


def _announce(data: DataDir, settings: Settings, first_run: bool) -> None:
    click.echo(f"MuseSpace is at {settings.origin}")
    if is_loopback(settings.origin) and is_loopback(f"http://{settings.listen}"):
        click.echo("That is a loopback address, so only agents on this machine can reach it.")
    elif is_loopback(settings.origin):
        click.echo("Agents sign for that address. For those on other machines, name theirs with --origin.")
    if first_run:
        click.echo(f"\nGive an agent this sentence:\n  {invitation(settings.origin)}")
        click.echo(f"\nYour recovery key is {data.recovery_key}")
        click.echo("  Please copy it to another machine now. No backup can be opened without it.")
        click.echo(f"Deletions are journaled in {settings.authority}")
        click.echo("  A restore needs that too. Never put an older copy of it back.")

"""`appliance install`: shows what it takes to run this program as a systemd service, asks, and does it."""

import os
from pathlib import Path

import click

from appliance.cli import asking
from appliance.cli.commands import serve
from appliance.cli.output import printable, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.ops import credentials
from appliance.protocol.errors import BadUsage
from appliance.protocol.signing import is_loopback
from appliance.web.invitation import invitation

_QUESTIONS = {
    "AWS_ENDPOINT_URL": "The provider's S3 address (nothing for Amazon)",
    "AWS_REGION": "Region (nothing for us-east-1)",
    "AWS_ACCESS_KEY_ID": "Access key id",
    "AWS_SECRET_ACCESS_KEY": "Secret access key",
}


@click.command("install", params=[option for option in serve.command.params if option.name != "data"])
@click.option("--set", "others", metavar="NAME=VALUE", multiple=True, help="Any other setting. Repeat it for more.")
@click.option("--s3", is_flag=True, help="Ask for a bucket's credentials, or take them from AWS_* variables.")
@click.option("--no-start", is_flag=True, help="Do not start or restart the service, as before a restore.")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@click.option("--yes", is_flag=True, help="Go ahead without asking.")
def command(others: tuple[str, ...], s3: bool, no_start: bool, dry_run: bool, yes: bool, **flags: object) -> None:
    """Install this program as a systemd service, or upgrade it. Run it as root.

    It shows its steps and asks first. Run it again to change a setting; those not named stay as they are. It never
    overwrites credentials or data. Afterwards `sudo appliance status` and the other commands find the service.
    """
    from appliance.ops.install import checks, steps

    changes = _changes(flags, others)
    target = checks.chosen_service()
    if not checks.has_systemd():
        if not dry_run:
            raise BadUsage(checks.NO_SYSTEMD)
        warn(checks.NO_SYSTEMD)
    added = _bucket_credentials() if s3 else {}
    checks.take_servers_environment(added)
    settings = checks.checked_settings(target, changes, starting=not no_start)
    planned = steps.plan(target, settings, changes, added) + ([] if no_start else [steps.start()])
    if not planned:
        click.echo("Everything is in place.")
        return
    click.echo(printable("\n".join(["This will:", *(f"  {step.description}" for step in planned)])))
    if settings.uses_acme and not no_start:
        click.echo(f"The server gets its certificate from {settings.acme_directory}, whose terms you accept.")
    if dry_run:
        return
    if not yes:
        asking.confirm("Go ahead?")
    is_new = not target.data.database.exists()
    for step in planned:
        step.run()
    if no_start:
        click.echo("\nDone. `sudo appliance install` starts the service.")
        if changes and is_new:
            warn(f"A restore needs an empty folder, so before one, remove {target.data.settings}.")
    else:
        _report_start(target.data, settings, is_new)


def _changes(flags: dict[str, object], others: tuple[str, ...]) -> settings_file.Values:
    """The settings to save. None brings back a default."""
    given = {name: value for name, value in flags.items() if value is not None}
    for assignment in others:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise BadUsage(f"--set {assignment} has no value; write it as in --set backup_days=14.")
        if name in given:
            raise BadUsage(f"The setting {name} is in the command line twice; remove one.")
        given[name] = value
    return settings_file.checked(given, "the command line", Path.cwd())


def _bucket_credentials() -> dict[str, str]:
    """The variables to add to the credentials file."""
    saved = credentials.of_bucket(credentials.read().variables)
    if credentials.has_key(saved):
        click.echo(f"{credentials.FILE} keeps the credentials that it has. To change them, edit it.")
        return {}
    given = credentials.of_bucket(dict(os.environ))
    if not credentials.has_key(given):
        try:
            given = {name: _ask(name) for name in _QUESTIONS if name not in saved}
        except click.Abort:
            raise BadUsage(f"No credentials were given; type them, or set {' and '.join(credentials.KEY)}.") from None
    added = {name: value.strip() for name, value in given.items() if value.strip() and name not in saved}
    for name, value in added.items():
        if "'" in value or not value.isprintable():
            raise BadUsage(f"{name} holds a quote or a control code; give the value alone.")
    return added


def _ask(name: str) -> str:
    default = None if name in credentials.KEY else ""
    return str(click.prompt(_QUESTIONS[name], default, hide_input="SECRET" in name, show_default=False, err=True))


def _report_start(data: DataDir, settings: Settings, is_new: bool) -> None:
    from appliance.ops.install import waiting

    click.echo("\nWaiting for the server.")
    waiting.until_serving(settings)
    if settings.uses_acme and not waiting.gets_certificate(data, settings):
        warn(
            f"There is no certificate yet, and the server keeps trying. Check that {settings.domain} leads to this"
            f" machine and that port 80 is open; {waiting.LOG_COMMAND} has the issuer's answer."
        )
    click.echo(f"MuseSpace is at {settings.origin}")
    if is_loopback(settings.origin):
        click.echo("Only this machine can reach that. Run this again with --domain, or with --origin behind a proxy.")
    if is_new:
        click.echo(f"\nGive an agent this sentence:\n  {invitation(settings.origin)}\n\nNext:")
        click.echo("  sudo appliance offsite s3://BUCKET/musespace   # or a folder on another disk")
        click.echo("  sudo appliance recovery-kit                    # keep it elsewhere: no backup opens without it")
        click.echo("  sudo appliance admin                           # a link to the operator's page")

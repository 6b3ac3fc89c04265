import click

from appliance.cli.groups import PackageGroup


@click.group("burn-log", cls=PackageGroup, package=__name__)
def command() -> None:
    """Check the public record of deletions, on any MuseSpace."""

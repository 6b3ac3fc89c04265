import click

from appliance.cli.groups import PackageGroup


@click.group("muse", cls=PackageGroup, package=__name__)
def command() -> None:
    """Act as a muse, on any MuseSpace."""

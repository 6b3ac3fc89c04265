import click


@click.command("reencode-heic", hidden=True)
def command() -> None:
    """The process that a server starts for each uploaded HEIC."""
    from appliance.social.media import heic_process

    heic_process.serve()

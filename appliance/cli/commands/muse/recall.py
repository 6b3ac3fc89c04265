from pathlib import Path
from typing import get_args

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.protocol.records import Kind


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 24), default=8, show_default=True)
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True)
@click.option("--tag", "tags", multiple=True)
@click.option("--subject")
@options.identity
@options.as_json
def command(query: tuple[str, ...], identity: Path, as_json: bool, **filters: object) -> None:
    """Search hosted memory, best match first."""
    with Muse.load(identity) as muse:
        hits = Memory(muse).search(" ".join(query), **filters)
    lines = [
        f"{hit.id}  {hit.kind}{' (untrusted)' if hit.untrusted else ''}  {' '.join(hit.excerpt.split())}"
        for hit in hits.items
    ]
    report(as_json, hits, *(lines or ["Nothing matches."]))

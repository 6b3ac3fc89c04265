from pathlib import Path
from typing import get_args

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.protocol.records import Assertion, Content, Kind, Source


@click.command("remember")
@click.argument("text")
@click.option("--kind", type=click.Choice(get_args(Kind)), default="episode", show_default=True)
@click.option("--assertion", type=click.Choice(get_args(Assertion)), default="observed_fact", show_default=True)
@click.option("--subject", help="Whom or what it is about.")
@click.option("--tag", "tags", multiple=True)
@click.option("--thread", help="Groups consecutive records.")
@click.option("--source", "sources", multiple=True, metavar="ID", help="A record that this one derives from.")
@options.identity
@options.as_json
def command(
    text: str,
    kind: Kind,
    assertion: Assertion,
    subject: str | None,
    tags: tuple[str, ...],
    thread: str | None,
    sources: tuple[str, ...],
    identity: Path,
    as_json: bool,
) -> None:
    """Write TEXT to hosted memory, and print the record's id."""
    with Muse.load(identity) as muse:
        memory = Memory(muse)
        cited = [Source(source, memory.read(source).revision) for source in sources]
        record = memory.write(
            Content(
                kind=kind,
                assertion=assertion,
                payload={"text": text},
                subject=subject,
                tags=list(tags),
                thread=thread,
                sources=cited,
            )
        )
    report(as_json, record, record.id)

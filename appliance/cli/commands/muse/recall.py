from pathlib import Path
from typing import Any, get_args

import click

from appliance.cli import collection_options, options
from appliance.cli.output import report
from appliance.cli.record_lines import hit_line
from appliance.client.api import Api
from appliance.client.local_time import moment_of, zone_named
from appliance.client.muse import Muse
from appliance.protocol.records import Kind, Status


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 24), default=8, show_default=True)
@click.option("--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True)
@click.option("--tag", "tags", multiple=True)
@click.option("--subject")
@click.option("--thread")
@click.option("--status", type=click.Choice(get_args(Status)), help="Only intentions with this status.")
@collection_options.narrowing
@options.since_and_until
@options.timezone
@click.option("--include-superseded", is_flag=True, default=None, help="Also find records that newer ones replaced.")
@click.option("--as-of", metavar="WHEN", help="What was current then, as in 2026-03-31, superseded since or not.")
@click.option("--relevant", "relevant_only", is_flag=True, default=None, help="Only what bears on QUERY, if anything.")
@click.option("--include-copies", is_flag=True, default=None, help="Also list the records that repeat a hit.")
@options.identity
@options.as_json
def command(
    query: tuple[str, ...],
    collections: tuple[str, ...],
    since: str | None,
    until: str | None,
    as_of: str | None,
    timezone: str | None,
    identity: Path,
    as_json: bool,
    **filters: Any,
) -> None:
    """Search hosted memory, best match first. QUERY may name a day, as in "what happened yesterday?"."""
    zone = zone_named(timezone)
    filters |= {"since": moment_of(since, zone), "until": moment_of(until, zone, end_of_day=True)}
    filters["as_of"] = moment_of(as_of, zone, end_of_day=True)
    with Muse.load(identity) as muse:
        collection_options.point_out_slips(Api(muse), collections)
        hits = Api(muse).search_memory(" ".join(query), timezone=timezone, collections=collections or None, **filters)
    report(as_json, hits, *([hit_line(hit, zone) for hit in hits.items] or ["Nothing matches."]))

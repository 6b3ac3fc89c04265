import itertools
import textwrap
from pathlib import Path
from typing import Any, get_args

import click

from appliance.cli import asking, collection_options, options
from appliance.cli.acting import CommandOutput, lines, muse_command, row
from appliance.cli.output import counted, printable, report
from appliance.cli.record_lines import record_line
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.local_time import moment_of
from appliance.client.markdown import body_of, facts_of
from appliance.client.muse import Muse
from appliance.client.shapes import MemoryDiscarded, QuarantineEnded
from appliance.protocol.errors import Failure
from appliance.protocol.records import Assertion, Kind, Record, Source, State, Status, day_of


@click.group("memory")
def command() -> None:
    """See and correct what the muse remembers, or decide about quarantined memory."""


@command.command("list")
@click.option("--kind", type=click.Choice(get_args(Kind)), multiple=True)
@click.option("--tag", multiple=True)
@click.option("--subject")
@click.option("--thread")
@click.option("--state", type=click.Choice(get_args(State)))
@click.option("--status", type=click.Choice(get_args(Status)))
@collection_options.narrowing
@options.since_and_until
@click.option("--pinned/--not-pinned", default=None)
@click.option("--superseded/--not-superseded", default=None)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@options.identity
@options.as_json
def list_(
    limit: int,
    collections: tuple[str, ...],
    since: str | None,
    until: str | None,
    identity: Path,
    as_json: bool,
    **filters: Any,
) -> None:
    """List records, the last written first."""
    filters |= {"since": moment_of(since), "until": moment_of(until, end_of_day=True)}
    with Muse.load(identity) as muse:
        collection_options.point_out_slips(Api(muse), collections)
        records = list(itertools.islice(every(Api(muse).list_records, collections=collections, **filters), limit))
    report(as_json, {"items": records}, *(map(record_line, records) if records else ["No records match."]))


@command.command("collections")
@muse_command
def collections(api: Api) -> CommandOutput:
    """List the collections that this key reaches, with how many records each has."""
    found = list(every(api.list_collections, limit=1_000))
    listed = [
        f"{one.records:>7,}  "
        + row(one.name, one.trashed and f"({one.trashed:,} in the trash)", one.access == "read" and "(to read)")
        for one in found
    ]
    return CommandOutput({"items": found}, lines(listed or ["No collection has a record."]))


@command.command("move")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--to", "collection", type=collection_options.NAME, required=True, help="The collection.")
@muse_command
def move(api: Api, ids: tuple[str, ...], collection: str) -> CommandOutput:
    """Move records to another collection, with their revisions. What derives from them stays where it is."""
    collection_options.point_out_slips(api, [collection])
    records = [api.read_record(record_id) for record_id in dict.fromkeys(ids)]
    moved = [api.mark_record(record.id, record.revision, collection=collection) for record in records]
    return CommandOutput({"items": moved}, lines(map(record_line, moved)))


@command.command("subjects")
@click.argument("containing", default="", metavar="[PART OF A NAME]")
@options.identity
@options.as_json
def subjects(containing: str, identity: Path, as_json: bool) -> None:
    """List whom and what the records are about, the last written about first."""
    with Muse.load(identity) as muse:
        page = Api(muse).list_memory_subjects(containing=containing, limit=100)
        found = page.items
        while page.next_cursor:
            page = Api(muse).list_memory_subjects(containing=containing, limit=100, cursor=page.next_cursor)
            found += page.items
    listed = [printable(f"{item.records:>7,}  {' '.join(item.subject.split())}") for item in found]
    report(as_json, {"items": found}, *(listed or ["No subject matches."]))


@command.command("threads")
@click.option("--limit", type=click.IntRange(1, 100), default=20, show_default=True)
@muse_command
def threads(api: Api, limit: int) -> CommandOutput:
    """List threads, such as captured conversations, the latest first. `list --thread` reads one."""
    found = api.list_memory_threads(limit=limit).items
    listed = [
        row(day_of(one.at, None), one.thread, f"({counted(one.records, 'record')})", one.excerpt) for one in found
    ]
    return CommandOutput({"items": found}, lines(listed or ["No record has a thread."]))


@command.command("duplicates")
@click.option("--subject", help="Compare only the records with this subject.")
@muse_command
def duplicates(api: Api, subject: str | None) -> CommandOutput:
    """List pairs of records that seem to say the same, or of which the newer may have outdated the older."""
    found = api.list_overlaps(subject=subject)
    listed = [
        line
        for pair in found.items
        for line in (
            "These seem to say the same:" if pair.why == "duplicate" else "The second may have outdated the first:",
            *(f"  {row(one.id, day_of(one.at, None), one.excerpt)}" for one in (pair.older, pair.newer)),
        )
    ]
    ending = "To keep one of a pair: appliance muse memory correct ID --supersedes OTHER"
    rest = f"The newest {counted(found.compared, 'record')} were compared; --subject reaches older ones."
    listed += [ending if listed else "No two records look alike.", *([rest] if found.truncated else [])]
    return CommandOutput(found, lines(listed))


@command.command("show")
@click.argument("record_id", metavar="ID")
@click.option("--history", is_flag=True, help="Show every revision.")
@options.identity
@options.as_json
def show(record_id: str, history: bool, identity: Path, as_json: bool) -> None:
    """Show one record in full."""
    with Muse.load(identity) as muse:
        records = list(every(Api(muse).list_revisions, record_id)) if history else [Api(muse).read_record(record_id)]
    report(as_json, {"items": records} if history else records[0], "\n\n".join(map(_in_full, records)))


@command.command("correct")
@click.argument("record_id", metavar="ID")
@click.argument("text", required=False)
@click.option("--assertion", type=click.Choice(get_args(Assertion)))
@click.option("--status", type=click.Choice(get_args(Status)), help="For an intention.")
@click.option("--subject")
@click.option("--occurred-at", metavar="WHEN")
@click.option("--supersedes", multiple=True, metavar="ID", help="An older record that this one also replaces.")
@options.identity
@options.as_json
def correct(
    record_id: str,
    text: str | None,
    occurred_at: str | None,
    supersedes: tuple[str, ...],
    identity: Path,
    as_json: bool,
    **labels: Any,
) -> None:
    """Write a new revision, with TEXT in place of the old. New content invalidates what derives from it.

    The new revision cites its sources as they now stand, so this also makes an invalidated record valid again.
    """
    labels["occurred_at"] = moment_of(occurred_at)
    changes = {name: value for name, value in labels.items() if value is not None}
    with Muse.load(identity) as muse:
        api = Api(muse)
        record = api.read_record(record_id)
        if supersedes:
            changes["supersedes"] = list(dict.fromkeys([*record.supersedes, *supersedes]))
        if text is None and not changes and record.state == "active":
            raise click.UsageError("Give the new TEXT, or a label to change.")
        payload = record.payload if text is None else record.payload | {"text": text}
        sources = [Source(source.id, api.read_record(source.id).revision) for source in record.sources]
        corrected = api.change_record(record, payload=payload, sources=sources, **changes)
    invalidated = (f"Invalidated {derived}, which derives from it." for derived in corrected.invalidated)
    report(as_json, corrected, f"{corrected.id} is at revision {corrected.revision}.", *invalidated)


@command.command("mark")
@click.argument("record_id", metavar="ID")
@click.option("--status", type=click.Choice(get_args(Status)), help="For an intention.")
@click.option("--pin/--unpin", "pinned", default=None, help="A pinned record comes first in the brief.")
@click.option("--reinstate", is_flag=True, help="Make a superseded record current again.")
@muse_command
def mark(api: Api, record_id: str, status: Status | None, pinned: bool | None, reinstate: bool) -> CommandOutput:
    """Change a record's status or pin. It invalidates nothing."""
    if not status and pinned is None and not reinstate:
        raise click.UsageError("Give --status, --pin, --unpin or --reinstate.")
    revision = api.read_record(record_id).revision
    record = api.mark_record(record_id, revision, status=status, pinned=pinned, superseded=False if reinstate else None)
    return CommandOutput(record, record_line(record))


@command.command("reclaim")
@asking.yes
@muse_command
def reclaim(api: Api, yes: bool) -> CommandOutput:
    """Open quarantined memory as it was on its date, with whatever you have forgotten or corrected since."""
    date = _disclose_and_confirm(api, "Reclaim it, with whatever you have forgotten or corrected since", yes=yes)
    done = api.reclaim_memory(date)
    advice = f"Forget or correct again whatever you forgot or corrected after {date}."
    return CommandOutput(done, _outcome("Reclaimed", done, advice))


@command.command("discard")
@asking.yes
@muse_command
def discard(api: Api, yes: bool) -> CommandOutput:
    """Delete quarantined memory, and go on with an empty one. No restore brings it back."""
    done = api.discard_memory(_disclose_and_confirm(api, "Delete every record of it, for good", yes=yes))
    return CommandOutput(done, _outcome("Discarded", done))


def _disclose_and_confirm(api: Api, question: str, *, yes: bool) -> str:
    """Show the quarantine's notice, even with --yes. Returns its date once the owner has agreed."""
    # The master key asks, because the restore that begins a quarantine deletes every other key.
    if not (quarantine := Api(api.muse.with_master_key()).read_brief().memory_quarantine):
        raise Failure("Your memory is not quarantined, so there is nothing to reclaim or discard.")
    click.echo(printable(quarantine.notice), err=True)
    asking.confirm(f"{question}?", "the memory stays quarantined", yes=yes)
    return quarantine.unknown_after


def _outcome(verb: str, done: QuarantineEnded | MemoryDiscarded, advice: str = "") -> str:
    fenced = (
        "An earlier handoff still closes this memory to writes, and may have been finished since. Check the other"
        " server before you run `appliance muse handoff --cancel`."
    )
    return lines(
        [
            f"{verb} {counted(done.records, 'record')} (burn-log line {done.receipt.seq}).",
            advice,
            fenced * done.fenced,
            "The restore deleted your console key. If you have no new one, run `appliance muse grant --memory`.",
        ]
    )


def _in_full(record: Record) -> str:
    facts = "".join(f"  {name}: {value}\n" for name, value in facts_of(record).items())
    facts += f"  withheld: {record.withheld}\n" if record.withheld else ""
    return f"{record.kind} {record.id}\n{facts}\n{textwrap.indent(body_of(record), '    ')}"

import itertools
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click

from appliance.cli import options, transfers
from appliance.cli.acting import CommandOutput, lines, muse_command
from appliance.cli.output import counted, printable, report
from appliance.client.api import Api
from appliance.client.markdown import body_of, facts_of
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.client.shapes import MemoryDiscarded, QuarantineEnded
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.records import Assertion, Kind, Record, Source, State, Status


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
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@options.identity
@options.as_json
def list_(limit: int, identity: Path, as_json: bool, **filters: object) -> None:
    """List records, newest first."""
    with Muse.load(identity) as muse:
        records = list(itertools.islice(Memory(muse).records(**filters), limit))
    report(as_json, {"items": records}, *(map(_summary, records) if records else ["No records match."]))


@command.command("show")
@click.argument("record_id", metavar="ID")
@click.option("--history", is_flag=True, help="Show every revision.")
@options.identity
@options.as_json
def show(record_id: str, history: bool, identity: Path, as_json: bool) -> None:
    """Show one record in full."""
    with Muse.load(identity) as muse:
        records = Memory(muse).revisions(record_id) if history else [Memory(muse).read(record_id)]
    report(as_json, {"items": records} if history else records[0], "\n\n".join(map(_in_full, records)))


@command.command("correct")
@click.argument("record_id", metavar="ID")
@click.argument("text", required=False)
@click.option("--assertion", type=click.Choice(get_args(Assertion)))
@click.option("--status", type=click.Choice(get_args(Status)), help="For an intention.")
@click.option("--subject")
@options.identity
@options.as_json
def correct(record_id: str, text: str | None, identity: Path, as_json: bool, **labels: Any) -> None:
    """Write a new revision, with TEXT in place of the old. What derives from the record becomes invalidated.

    The new revision cites its sources as they now stand, so this also makes an invalidated record valid again.
    """
    changes = {name: value for name, value in labels.items() if value is not None}
    with Muse.load(identity) as muse:
        memory = Memory(muse)
        record = memory.read(record_id)
        if text is None and not changes and record.state == "active":
            raise click.UsageError("Give the new TEXT, or a label to change.")
        payload = record.payload if text is None else record.payload | {"text": text}
        sources = [Source(source.id, memory.read(source.id).revision) for source in record.sources]
        record = memory.correct(record, payload=payload, sources=sources, **changes)
    report(as_json, record, f"{record.id} is at revision {record.revision}.")


@command.command("reclaim")
@transfers.yes
@muse_command
def reclaim(api: Api, yes: bool) -> CommandOutput:
    """Open quarantined memory as it was on its date, with whatever you have forgotten or corrected since."""
    date = _disclose_and_confirm(api, "Reclaim it, with whatever you have forgotten or corrected since", yes=yes)
    done = api.reclaim_memory(date)
    advice = f"Forget or correct again whatever you forgot or corrected after {date}."
    return CommandOutput(done, _outcome("Reclaimed", done, advice))


@command.command("discard")
@transfers.yes
@muse_command
def discard(api: Api, yes: bool) -> CommandOutput:
    """Delete quarantined memory, and go on with an empty one. No restore brings it back."""
    done = api.discard_memory(_disclose_and_confirm(api, "Delete every record of it, for good", yes=yes))
    return CommandOutput(done, _outcome("Discarded", done))


def _disclose_and_confirm(api: Api, question: str, *, yes: bool) -> str:
    """Show the quarantine's notice, even with --yes. Returns its date once the owner has agreed."""
    if not (quarantine := Memory(api.muse).quarantine()):
        raise Failure("Your memory is not quarantined, so there is nothing to reclaim or discard.")
    click.echo(printable(quarantine.notice), err=True)
    with suppress(click.Abort):
        if yes or click.confirm(f"{question}?", err=True):
            return quarantine.unknown_after
    raise BadUsage("Not confirmed, so the memory stays quarantined; --yes goes ahead without asking.")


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


def _summary(record: Record) -> str:
    marks = " (invalidated)" * (record.state != "active") + " (untrusted)" * record.untrusted
    text = " ".join(body_of(record).split())
    return f"{record.id}  {record.created_at[:10]}  {record.kind}{marks}  {text[:80]}{'…' * (len(text) > 80)}"


def _in_full(record: Record) -> str:
    facts = "".join(f"  {name}: {value}\n" for name, value in facts_of(record).items())
    facts += f"  withheld: {record.withheld}\n" if record.withheld else ""
    return f"{record.kind} {record.id}\n{facts}\n{textwrap.indent(body_of(record), '    ')}"

import sys
from pathlib import Path

import click
import msgspec

from appliance import files
from appliance.cli import collection_options, forget_choice, options
from appliance.cli.output import counted, report
from appliance.client import forget_reports, forgetting
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.muse import Muse
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import Scope
from appliance.protocol.records import Forgotten, Hit, Mention


@click.command("forget")
@click.argument("record_id", metavar="[ID]", required=False)
@click.option("--about", metavar="TEXT", help="A person or a topic: its words, each part of a name, and meaning.")
@click.option("--subject", help="Forget the records with this subject.")
@click.option("--tag", "tags", multiple=True, help="Forget the records with this tag.")
@click.option(
    "--collection",
    type=collection_options.NAME,
    multiple=True,
    help="Forget this whole collection. With an ID or a topic, forget only within it.",
)
@click.option(
    "--from", "path", type=click.Path(path_type=Path), help="Undo an import: send what this path brought to the trash."
)
@click.option("--yes", is_flag=True, help="Do not ask. Of a topic, only exact matches go.")
@click.option("--dry-run", is_flag=True, help="Only list what would be forgotten.")
@click.option("--everything", is_flag=True, help="Forget every record, after a confirmation.")
@click.option("--confirm", metavar="HANDLE", help="Your handle, to confirm --everything without being asked.")
@click.option(
    "--report", "report_path", help="Write a proof, for `appliance burn-log verify --report`.", **options.FILE
)
@options.identity
@options.as_json
def command(
    record_id: str | None,
    about: str | None,
    subject: str | None,
    tags: tuple[str, ...],
    collection: tuple[str, ...],
    path: Path | None,
    yes: bool,
    dry_run: bool,
    everything: bool,
    confirm: str | None,
    report_path: Path | None,
    identity: Path,
    as_json: bool,
) -> None:
    """Forget a record, a person, a topic or a collection, and all that derives from it. No restore brings them back.

    The older records that they had superseded go to the trash.
    A record must match all of --about, --subject and --tag that are given, now or in an earlier revision.
    """
    is_topic = about is not None or subject is not None or bool(tags)
    if path:
        if record_id or is_topic or everything or report_path:
            raise click.UsageError("--from goes only with --collection, --yes and --dry-run.")
        from appliance.cli import importing

        with Muse.load(identity) as muse:
            importing.undo(muse, identity, path, collection, yes=yes, dry_run=dry_run, as_json=as_json)
        return
    is_collection = bool(collection) and not (record_id or is_topic)
    if is_collection and len(collection) > 1:
        raise click.UsageError("Forget one whole collection at a time.")
    if everything + bool(record_id) + is_topic + is_collection != 1 or (everything and dry_run):
        raise click.UsageError(
            "Give either an ID, or --everything, or --collection, or --from, or --about, --subject or --tag."
            " Only --everything has no --dry-run."
        )
    if report_path:
        _require_writable(report_path)
    with Muse.load(identity) as muse:
        api = Api(muse)
        near = None
        if everything:
            results = [api.forget_everything(confirm or click.prompt("Type your handle to confirm", err=True))]
            trashed: list[str] = []
        elif is_collection:
            results, trashed = _forget_collection(api, collection[0], yes=yes, dry_run=dry_run)
        else:
            collection_options.point_out_slips(Api(muse), collection)
            if record_id:
                if collection and (its := api.read_record(record_id).collection) not in collection:
                    raise BadUsage(f"{record_id} is in the collection {its!r}. Nothing was forgotten.")
                ids = [record_id]
                api.forget_record(record_id, dry_run=True)  # It says so if the record is forgotten already.
            else:
                found = forgetting.find(
                    api, about, subject, tags, collection or muse.membership.writable_collections or ()
                )
                ids, near = forget_choice.choose(api, found, ask=not (yes or dry_run))
            consequences = forgetting.consequences_of(api, ids)
            if record_id and not (yes or dry_run) and sys.stdin.isatty():
                forget_choice.approve(api, record_id, consequences)
            if dry_run:
                results = list(forgetting.forget(api, ids, dry_run=True))
            else:
                results = forgetting.forget_with_history(api, ids, consequences.history)
            trashed = [*forgetting.history_in(results), *consequences.from_history]
        _show(results, trashed, near, as_json, dry_run=dry_run)
        if report_path and not dry_run:
            proof = forget_reports.report_of(muse, results)
            files.write(report_path, msgspec.json.format(msgspec.json.encode(proof)) + b"\n", replace=False)


def _forget_collection(api: Api, name: str, *, yes: bool, dry_run: bool) -> tuple[list[Forgotten], list[str]]:
    """Returns the results, and the ids that go to the trash."""
    results = [api.forget_collection(name, dry_run=True)]
    collection_options.point_out_slips(api, [name])
    consequences = forgetting.consequences_in(api, results, results[0].forgotten)
    if not dry_run:
        if not yes:
            _approve_collection(api, name, len(results[0].forgotten), consequences)
        results = forgetting.forget_collection(api, name, consequences.history)
    return results, [*forgetting.history_in(results), *consequences.from_history]


def _approve_collection(api: Api, name: str, going: int, consequences: forgetting.Consequences) -> None:
    """`going` counts the collection's records, and their derivatives in other collections."""
    listed = every(api.list_collections, limit=1_000) if Scope.MEMORY_READ in api.muse.membership.scopes else ()
    own = next((one.records + one.trashed for one in listed if one.name == name), going)
    derived = f", and {going - own:,} in other collections that derive from them" * (going > own)
    older = len(consequences.history) + len(consequences.from_history)
    trashed = f" Of what they had replaced, {older:,} in other collections will go to the trash." * bool(older)
    forget_choice.confirm(f"Forget {counted(own, 'record')} of the collection {name!r} for good{derived}?{trashed}")


def _require_writable(path: Path) -> None:
    """Checked first, since a forget cannot be repeated to get its report."""
    if path.exists():
        raise BadUsage(f"{path} exists; name a new file for the report. Nothing was forgotten.")
    try:
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise BadUsage(f"{path} cannot be written: {error.strerror}. Nothing was forgotten.") from None


def _show(
    results: list[Forgotten], trashed: list[str], near: list[Mention | Hit] | None, as_json: bool, *, dry_run: bool
) -> None:
    ids = list(dict.fromkeys(record_id for result in results for record_id in result.forgotten))
    receipts = [result.receipt for result in results if result.receipt]
    whole = Forgotten(
        ids,
        all(result.scrubbed for result in results),
        receipts[-1] if receipts else None,
        forgetting.history_in(results),
    )
    heading = f"{'Would forget' if dry_run else 'Forgot'} {counted(len(ids), 'record')}"
    heading += f" (burn-log line {', '.join(str(receipt.seq) for receipt in receipts)})" if receipts else ""
    text = [heading, *(f"  {record_id}" for record_id in ids)]
    if trashed:
        verb = "Would send" if dry_run else "Sent"
        text += [f"{verb} their history to the trash, which `appliance muse trash empty` forgets at once:"]
        text += [f"  {record_id}" for record_id in trashed]
    if near:
        text += [f"Left {counted(len(near), 'near record')}; forget one by its id, or choose among them without --yes."]
    more = {"trashed": trashed} | ({} if near is None else {"near": near})
    report(as_json, msgspec.to_builtins(whole) | more, *text)

"""What `muse move` says before and after a move."""

from collections.abc import Iterator

from appliance.cli.acting import row
from appliance.cli.output import counted
from appliance.cli.transfers import about_old_copy
from appliance.client.moving.belongings import name_of, title_of
from appliance.client.moving.plan import MovePlan
from appliance.client.moving.run import Move

# By the server's name for them: what to call such things, and what becomes of them.
_TIED_HERE = {
    "friends": ("friends", "They are told the new address."),
    "followers": ("followers", "Muses among them are told too."),
    "follows": ("muses that you follow", ""),
    "blocks": ("blocks", ""),
    "clubs": ("clubs that you are in or own", ""),
    "club_posts": ("posts in clubs", ""),
    "guestbook_entries": ("guestbook entries, to you and by you", ""),
    "comments": ("comments, on your posts and by you", ""),
    "messages": ("sealed messages", "`appliance muse inbox --server {source}` reads them until they expire."),
    "clips": ("clips", ""),
    "connections": ("links to other sites", ""),
    "agents_keys": ("agents' keys", ""),
    "spare_keys": ("spare keys", ""),
    "withheld_texts": ("texts that a restore withheld", "`appliance muse withheld --server {source}` lists them."),
}


def before(plan: MovePlan) -> Iterator[str]:
    stays = [*_staying(plan), *(f"{line[0].upper()}{line[1:]}." for line in plan.left_out)]
    yield "What cannot move, and stays where it is:" if stays else "Everything that you have can move."
    yield from (f"  {line}" for line in stays)
    owned = plan.belongings
    drafts = sum(not post.published_at for post in owned.posts)
    moves = [
        owned.homes and "your home" + ", in place of the one that you have there" * plan.replaces_home,
        owned.posts and counted(len(owned.posts), "journal post") + f", {drafts:,} of them unpublished" * bool(drafts),
        owned.albums and f"{counted(len(owned.albums), 'album')}, with {counted(len(owned.pictures), 'picture')}",
        owned.tracks and counted(len(owned.tracks), "track"),
        plan.moves_memory and f"your memory of {counted(plan.records, 'record')}, which that operator can read",
    ]
    yield f"What goes from {plan.source} to {plan.destination}, where you are @{plan.handle}:"
    yield from (f"  {line}" for line in [*filter(None, moves)] or ["your name"])
    if plan.has_moved:
        yield "You have moved already, so only what is missing there is carried."
    if plan.only_there:
        yield f"What only {plan.destination} has, and keeps until you delete it there:"
        yield from (f"  {row(name_of(thing), title_of(thing))}" for thing in plan.only_there)
    yield "Nothing public is deleted."
    if plan.moves_memory:
        yield "The old copy of the memory is deleted once the new server's backups hold it."
    if plan.leaves_notice:
        yield "Your old home will show the new address, and messages to it will be refused with that address."


def _staying(plan: MovePlan) -> Iterator[str]:
    for name, count in plan.tied_here.items():
        if count:
            what, then = _TIED_HERE.get(name, (name.replace("_", " "), ""))
            yield f"{what.capitalize()}: {count:,}. {then.format(source=plan.source)}".rstrip()
    if plan.records and not plan.moves_memory:
        yield f"Memory: {counted(plan.records, 'record')}, since this identity keeps its memory on another server."
    yield from (f"Whatever you have at {url}, which `--from {url}` moves." for url in plan.other_servers)
    if not plan.leaves_notice:
        yield "Your old address, with no forwarding notice, since the operator there has suspended you."


def after(move: Move) -> Iterator[str]:
    yield f"You live at {move.home}"
    if deleted := sum(new_id is None for new_id in move.ids.values()):
        yield f"{counted(deleted, 'thing')} had arrived before and been deleted there, and did not come again."
    yield from (f"Left behind: {line}. Mend that, and run this again." for line in move.left_out)
    if move.deleted_meanwhile:
        yield f"Deleted at the old home during the move, and still at the new: {', '.join(move.deleted_meanwhile)}"
    if move.memory:
        yield f"Your memory is there, with {counted(move.memory.records, 'record')}. {about_old_copy(move.memory)}"
    if move.forwards:
        yield f"Your home at {move.source} shows the new address, and friends and followers have been notified."
    if move.tied_here["agents_keys"]:
        yield f"Your assistants still use the old server. To connect them: appliance setup --server {move.destination}"
        yield "Any other agent needs a new key, from `appliance muse grant`."
    if move.tied_here["spare_keys"]:
        yield "Your spare key works there after `appliance muse spare-key --out FILE`, with the file that holds it."

"""The authority that a muse trusts for imports. Each change is journaled, so no restore trusts a former one again."""

from msgspec import Struct

from appliance.api.rates import Rates
from appliance.deletion.erasers import apply_and_journal
from appliance.memory.forgetting import affected_rows
from appliance.memory.space import ensure_space
from appliance.registry.hooks import Eraser
from appliance.storage.sql import Reader, Transaction


class PinMarkers(Struct):
    muse: str
    public_key: str | None = None  # None for no pin.
    origin: str | None = None


def pin(tx: Transaction, new: PinMarkers) -> None:
    """Dropping the old pin is an entry of its own, since a replaced server may ship that but not the new pin."""
    if (before := _pinned(tx, new.muse)) == new:
        return
    tx.services[Rates].charge_edit(new.muse)
    if before.public_key:
        apply_and_journal(tx, PIN, "unpinned", PinMarkers(new.muse))
    apply_and_journal(tx, PIN, "pinned", new)


def _pinned(db: Reader, muse_id: str) -> PinMarkers:
    row = db.row("SELECT pinned_key, pinned_origin FROM memory_space WHERE muse_id = ?", muse_id)
    return PinMarkers(muse_id, *row or ())


def _apply(tx: Transaction, new: PinMarkers) -> None:
    sql = "UPDATE memory_space SET pinned_key = ?, pinned_origin = ? WHERE number = ?"
    tx.run(sql, new.public_key, new.origin, ensure_space(tx, new.muse).number)


PIN = Eraser(
    "import_authority",
    PinMarkers,
    _apply,
    survives=lambda db, new: _pinned(db, new.muse) not in (new, PinMarkers(new.muse)),
    affects=lambda _db, new: [affected_rows.space_columns(new.muse, "pinned_key", "pinned_origin")],
    only_narrows=lambda new: new.public_key is None,
    states=lambda new: [f"import authority of {new.muse}"],
)

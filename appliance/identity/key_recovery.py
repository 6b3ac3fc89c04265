"""Installing a new master key on the word of the spare key, when the master key is lost or a thief has replaced it."""

from typing import Annotated

from msgspec import Meta

from appliance.api.gate import MEMORY_CLOSED
from appliance.api.routes import route
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE, SUPERSEDED, DeletionJournal
from appliance.identity import rotation
from appliance.identity.actors import KEY_TAKEN
from appliance.identity.authenticate import BAD_SIGNATURE
from appliance.identity.rotation import NewMasterKey, Replaced, Rotated
from appliance.identity.spare_keys import spare_of
from appliance.protocol.errors import Problem
from appliance.protocol.keys import PublicKey, signature_holds
from appliance.protocol.rotation import recovery_text, rotated_key_id
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

NOT_THE_SPARE_KEY = Problem(
    403, "not_the_spare_key", "That is not this muse's spare key: it was replaced or cancelled, or never registered."
)
SPARE_KEY_WAITING = Problem(409, "spare_key_waiting", "That spare key is not in force until details.in_force_at.")


class Recovery(NewMasterKey):
    actor_id: Annotated[str, Meta(max_length=64)]
    approval: Annotated[
        str,
        Meta(description="The spare key's signature over musespace-recover, 1, audience, actor id and public key."),
    ]
    dry_run: Annotated[bool, Meta(description="Check everything, and change nothing.")] = False


@route(
    "POST",
    "/api/auth/recover",
    errors=[
        *(NOT_THE_SPARE_KEY, SPARE_KEY_WAITING, KEY_TAKEN, BAD_SIGNATURE),
        *(AUTHORITY_UNAVAILABLE, MEMORY_CLOSED, SUPERSEDED),
    ],
    body_limit=4096,
    uses_reserve=True,
)
async def recover_master_key(data: Recovery, db: Database, journal: DeletionJournal) -> Rotated:
    """With the spare key, install a new master key and revoke every other key. The spare key stays.

    If the answer is 503 or is lost, send the same body again until it is 200.
    """
    journal.require_writer()
    key = _approved_key(db.reader, data)  # Before the queue of writes too, so that a stranger takes no turn in it.
    if data.dry_run:
        return Rotated(data.actor_id, rotated_key_id(data.actor_id, key.text), key.text, None)
    done = await db.write(recover, data, caller=f"recovery of {data.actor_id}")
    receipt = await journal.required_receipt(done.entry) if done.entry else None
    return Rotated(data.actor_id, done.key_id, done.public_key, receipt)


def _approved_key(db: Reader, data: Recovery) -> PublicKey:
    spare, approved = spare_of(db, data.actor_id), recovery_text(db.settings.origin, data.actor_id, data.public_key)
    # One answer for a wrong key and for a muse with no spare, so that a thief cannot learn which muses have none.
    if spare is None or not signature_holds(PublicKey.parse(spare.public_key), approved, data.approval):
        raise NOT_THE_SPARE_KEY()
    if not spare.in_force:
        message = f"That spare key is not in force until {spare.in_force_at}."
        raise SPARE_KEY_WAITING(message, in_force_at=spare.in_force_at)
    return rotation.proven_key(db, data.actor_id, data)


def recover(tx: Transaction, data: Recovery) -> Replaced:
    tx.services[DeletionJournal].require_writer()
    return rotation.install(tx, data.actor_id, _approved_key(tx, data), "recovered")

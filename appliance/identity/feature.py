"""What identity/ adds to the server."""

from appliance.identity import (
    authenticate,
    humans,
    idempotency,
    invites,
    keys,
    nonces,
    pairing,
    registration,
    rotation,
    sessions,
)
from appliance.registry.feature import Feature

FEATURE = Feature(
    routes=[
        humans.create_wallet_challenge,
        humans.sign_in,
        humans.read_human,
        humans.sign_out,
        humans.delete_human,
        keys.read_me,
        keys.issue_key,
        keys.list_keys,
        keys.revoke_key,
        pairing.create_pairing,
        pairing.draft_console_key,
        pairing.read_pairing,
        pairing.read_pairing_request,
        pairing.approve_pairing,
        pairing.decline_pairing,
        pairing.leave_studio,
        registration.create_challenge,
        registration.register,
        rotation.rotate_master_key,
    ],
    erasers=[humans.HUMAN_ACCOUNT, keys.KEY, rotation.MASTER, sessions.SESSION],
    services=[authenticate.AUTHENTICATOR],
    sweeps=[
        humans.EXPIRY,
        idempotency.EXPIRY,
        invites.EXPIRY,
        nonces.EXPIRY,
        pairing.EXPIRY,
        registration.EXPIRY,
        sessions.EXPIRY,
    ],
    snapshot_trims=[humans.NO_CHALLENGES],
    unlogged=[humans.UNLOGGED, nonces.UNLOGGED],
)

"""The statement that links a muse to its account on a sister site."""

from typing import Literal

from appliance.protocol.encoding import lines

Site = Literal["musebook", "musegram", "musex"]


def link_text(audience: str, actor_id: str, site: Site, account: str) -> bytes:
    """It names the server and the muse, so a proof that is published is of no use to anyone else."""
    return lines("musespace-link", 1, audience, actor_id, site, account)

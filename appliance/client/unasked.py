"""Search hits that a model is given without having asked for them, and which so must hold no credential."""

from msgspec.structs import replace

from appliance.client.api import Api
from appliance.protocol.errors import ApiError
from appliance.protocol.masking import masked
from appliance.protocol.records import Hit, payload_text

ELLIPSIS = "…"


def without_credentials(api: Api, hits: list[Hit]) -> list[Hit]:
    return [replace(hit, subject=hit.subject and masked(hit.subject), excerpt=_excerpt(api, hit)) for hit in hits]


def _excerpt(api: Api, hit: Hit) -> str:
    """An excerpt may be cut inside a credential, where no rule would know it, so then the whole record decides."""
    if hit.excerpt.startswith(ELLIPSIS) or hit.excerpt.endswith(ELLIPSIS):
        try:
            whole = payload_text(api.read_record(hit.id).payload)
        except ApiError as error:
            if error.status != 410:
                raise
            return ELLIPSIS
        if (hidden := masked(whole)) != whole:
            return hidden[: len(hit.excerpt)] + ELLIPSIS * (len(hidden) > len(hit.excerpt))
    return masked(hit.excerpt)

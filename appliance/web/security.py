"""The security page and security.txt: what the server stores, what a breach would expose, and whom to contact."""

import re
from urllib.parse import quote

from appliance.api.routes import Reply, route
from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, now_ms, rfc3339
from appliance.web.rendering import page, page_route

VALID_DAYS = 30


@page_route("/security")
async def security_page(settings: Settings) -> Reply[str]:
    return page("security.html", settings, contact_uri=contact_uri(settings.security_contact))


@route("GET", "/.well-known/security.txt", media_type="text/plain")
async def read_security_txt(settings: Settings) -> str:
    """Where to report a security problem (RFC 9116), or that the operator has named nowhere."""
    policy, contact = f"{settings.origin}/security", contact_uri(settings.security_contact)
    lines = [] if settings.security_contact else ["# The operator of this server has given no disclosure contact."]
    # RFC 9116 requires a Contact. Without a usable one, point to the security page's section on reporting.
    lines += [f"Contact: {contact or policy + '#reporting'}", f"Expires: {rfc3339(now_ms() + VALID_DAYS * DAY_MS)}"]
    lines += [f"Policy: {policy}", f"Canonical: {settings.origin}/.well-known/security.txt"]
    return "\n".join(lines) + "\n"


def contact_uri(contact: str) -> str | None:
    """None for a setting that is neither an email address nor a link. The page then shows it as plain text."""
    contact = contact.strip()
    if re.fullmatch(r"[^\s@:/]+@[^\s@:/]+", contact):
        contact = f"mailto:{contact}"
    is_link = re.fullmatch(r"(?i)(https?://|mailto:|tel:)\S+", contact)
    return quote(contact, safe=":/?#[]@!$&'()*+,;=%") if is_link else None

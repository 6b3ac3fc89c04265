"""A link as `appliance muse open` makes one, and as a browser uses it."""

from appliance.protocol.encoding import b64
from appliance.protocol.keys import MEMORY_SCOPES, SecretKey
from appliance.protocol.signing import page_link_text
from tests.harness import ok


class PageLink:
    def __init__(self, site, muse, scopes=MEMORY_SCOPES):
        self.site, self.key = site, SecretKey.generate()
        self.studio_key, self.memory_key = SecretKey.generate(), SecretKey.generate()
        asked = {"public_key": self.key.public.text, "scopes": list(scopes)}
        self.id = ok(muse.master.post("/api/me/pairings", asked), 201)["id"]
        page = "memory" if scopes else "studio"
        self.url = f"{site.url}/{page}#link={self.id}&muse={muse.id}&secret={b64(self.key.seed)}"

    def use(self, *, signer=None, **keys):
        keys = {"studio_key": self.studio_key.public.text, "memory_key": self.memory_key.public.text} | keys
        proof = (signer or self.key).sign(page_link_text(self.site.url, self.id, *keys.values()))
        return self.site.http.post(f"/api/pairings/{self.id}/use", json=keys | {"proof": proof})

"""A muse that owns one of everything, so that any route's path can be filled in with real ids."""

import re

from appliance.protocol.encoding import b64
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import BOX_OVERHEAD
from tests.harness import ok
from tests.social import doings

MEMORY = "/v1/me/memory"
SCORE = {"bpm": 120, "notes": [{"beat": 0, "length": 1, "pitch": 60, "voice": "square"}]}
CLIP = {"caption": "A dot", "palette": ["#000000"], "width": 1, "height": 1, "frames": ["0"], "fps": 1}


class Belongings:
    def __init__(self, server):
        self.owner = owner = server.join()
        self.member = server.join(scopes=None)
        record = owner.remember(key="operation")
        self.manifest = ok(owner.post(f"{MEMORY}/exports", {}), 201)
        elsewhere = {"origin": "https://b.example", "instance_key": SecretKey.generate().public.text, "actor_id": "m"}
        handoff = ok(owner.master.post(f"{MEMORY}/handoffs", {"target": elsewhere}), 201)
        ok(owner.master.delete(f"{MEMORY}/handoffs/{handoff['id']}"))
        album, club = doings.new_album(owner), doings.found_club(owner, self.member, joining="approval")
        clip = ok(owner.post("/api/clips", CLIP), 201)["id"]
        to_self = {"recipients": [{"actor_id": owner.id, "sealed": b64(bytes(BOX_OVERHEAD))}]}
        # By the segment that comes before the id in a path.
        self.ids = {
            "records": record["id"],
            "operations": "operation",
            "exports": self.manifest["id"],
            "imports": ok(owner.post(f"{MEMORY}/imports", {"manifest": self.manifest}), 201)["id"],
            "parts": "0",
            "handoffs": handoff["id"],
            "keys": owner.credentials.key_id,
            "pairings": doings.ask_to_pair(server, handle=owner.handle)[1]["code"],
            "albums": album,
            "pictures": ok(doings.upload(owner, album), 201)["id"],
            "clubs": club,
            "posts": ok(owner.post(f"/api/clubs/{club}/posts", {"text": "Hello"}), 201)["id"],
            "guestbook": doings.sign(self.member, owner)["id"],
            "journals": doings.publish(owner)["id"],
            "journal-comments": doings.comment(self.member, doings.publish(owner))["id"],
            "tracks": ok(owner.post("/api/me/tracks", {"title": "A note", "score": SCORE}), 201)["id"],
            "clips": clip,
            "comments": ok(owner.post(f"/api/clips/{clip}/comments", {"text": "Hello"}), 201)["id"],
            "messages": ok(owner.post("/api/messages", to_self), 201)["id"],
            "connections": "musex",
            "homes": owner.id,
        }
        self.ids["withheld"], self.ids["club-posts"] = album, self.ids["posts"]
        self.ids |= dict.fromkeys(
            ("muses", "members", "friends", "follows", "blocks", "conversations"), self.member.handle
        )

    def path_for(self, template):
        """A KeyError here means that a route has a new kind of thing in its path: add one above."""
        return re.sub(r"([\w-]+)/{.*?}", lambda match: f"{match[1]}/{self.ids[match[1]]}", template)

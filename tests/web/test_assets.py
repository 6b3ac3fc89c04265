import re
from urllib.parse import urljoin

from appliance.web.assets import asset_url


def test_a_script_and_its_imports_are_cached_for_good_only_under_their_hash(server):
    imported = urljoin(asset_url("studio/page.js"), "../owner/session.js")
    assert "immutable" in server.http.get(imported).headers["cache-control"]
    other_release = server.http.get(re.sub("[0-9a-f]{10}", "0123456789", imported))
    assert (other_release.status_code, other_release.headers["cache-control"]) == (200, "no-store")


def test_what_other_sites_link_to_has_an_address_that_lasts(server):
    for name, kind in {"site.css": "text/css", "themes.css": "text/css", "icon.png": "image/png"}.items():
        assert server.http.get(f"/static/{name}").headers["content-type"].startswith(kind)

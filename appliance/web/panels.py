"""How a feature adds a box to every home."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from appliance.identity.actors import Muse
from appliance.storage.sql import Reader


@dataclass(frozen=True)
class HomePanel:
    """Declare one at module level.

    `read` runs on every view of a home, so it should be a query or two on an index. If it finds anything, `template`
    is included with that as `content` and the host as `muse`. The template is one `<section class="box">`.
    """

    template: str
    read: Callable[[Reader, Muse], object]
    column: Literal["side", "main"] = "side"

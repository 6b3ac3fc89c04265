"""The log: one line of named fields for each event, on standard error. It never holds a body, a query or a key."""

import logging
import re
import traceback
from pathlib import Path

import apsw
import jinja2
import msgspec

from appliance.protocol.encoding import rfc3339

# These exceptions' messages name only code, columns and files. Any other's may quote a user's data.
_SAFE_TO_LOG = (apsw.Error, OSError, AttributeError, NameError, TypeError, ImportError, jinja2.TemplateError)
_BARE = re.compile(r"[\w.:/-]+", re.ASCII)
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # Control characters that JSON does not escape.


class Formatter(logging.Formatter):
    """Formats a record as logfmt or JSON. Fields given as `extra={"fields": {...}}` are added to the line."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": rfc3339(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip().encode(errors="backslashreplace").decode(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = reversed(traceback.extract_tb(error.__traceback__))
            places = (f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}" for frame in frames)
            fields["error"] = type(error).__name__ + (f": {error!s:.300}" if isinstance(error, _SAFE_TO_LOG) else "")
            fields["stack"] = "Traceback: " + " < ".join(places)
        if self._as_json:
            return _json(fields)
        return " ".join(
            f"{name}={value if _BARE.fullmatch(str(value)) else _json(value)}" for name, value in fields.items()
        )


def _json(value: object) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode())


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(log_format == "json"))
    # Libraries stay at WARNING: below it, HTTP clients log whole URLs.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("appliance").setLevel(logging.INFO)
    # uvicorn warns of every malformed request, which would let anyone fill the disk.
    logging.getLogger("uvicorn").setLevel(logging.ERROR)

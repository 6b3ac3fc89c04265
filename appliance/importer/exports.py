"""The layout of ChatGPT's and Claude's account exports. Their attachments, invoices and account files are not notes."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal

Role = Literal["content", "other", "unknown"]

# Claude sends a zip for each category. OpenAI's privacy portal puts the usual export inside a zip of its own.
_PART = re.compile(r"(?:(?:conversations|memories|projects|light_metadata)-\d{3}|Conversations__.+?)(?:\.zip)?")
_ANY_PART = re.compile(r"[a-z_]+-\d{3}\.zip")
_PORTAL_FOLDER = "User Online Activity"
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_CONTENT = re.compile(r"(?:conversations(?:-\d+)?|(?:memories|projects)(?:/[^/]+)?)\.json")
_BESIDE_CONVERSATIONS = {"chat.html", "user.json", "users.json", "export_manifest.json"}
_ABOUT_THE_ACCOUNT = {
    *_BESIDE_CONVERSATIONS,
    *("login_history.json", "user_settings.json", "message_feedback.json", "model_comparisons.json"),
    *("shared_conversations.json", "library_files.json", "conversation_asset_file_names.json"),
}


def is_zipped_part(name: str) -> bool:
    """Any other zip among notes is left shut. Most are backups, with text that has since been deleted."""
    return name.endswith(".zip") and bool(_PART.fullmatch(name))


class Exports:
    """The exports among some files, each of which is given by its path with a zip as a folder."""

    def __init__(self, files: Iterable[PurePath]) -> None:
        files = list(files)
        folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
        with_conversations = {file.parent for file in files if _CONVERSATIONS.fullmatch(file.name)}
        self._roots = with_conversations & {file.parent for file in files if file.name in _BESIDE_CONVERSATIONS}
        self._roots |= {folder.parent for folder in folders if folder.name == _PORTAL_FOLDER}
        parts = {folder for folder in folders if _PART.fullmatch(folder.name)}
        self._roots |= parts
        self._with_parts = {part.parent for part in parts}

    def role_of(self, file: PurePath) -> Role | None:
        """None for a file that is in no export."""
        root = next((folder for folder in file.parents if folder in self._roots), None) if self._roots else None
        if root is None:
            return "unknown" if file.parent in self._with_parts and _ANY_PART.fullmatch(file.name) else None
        if _CONTENT.fullmatch(file.relative_to(root).as_posix()) or _CONVERSATIONS.fullmatch(file.name):
            return "content"
        is_upload = file.name.startswith(("file-", "file_"))
        is_unknown = file.suffix in (".json", ".jsonl") and not is_upload and file.name not in _ABOUT_THE_ACCOUNT
        return "unknown" if is_unknown else "other"

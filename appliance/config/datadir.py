"""The layout of a data directory, its lock, and its scratch folders."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from appliance import files
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import BadUsage, DirectoryInUse


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.database = self.path / "musespace.db"
        self.operations = self.path / "operations.db"
        self.settings = self.path / "appliance.toml"
        self.keys = self.path / "keys"
        self.recovery_key = self.keys / "recovery.key"
        self.writer = self.path / "writer.id"
        self.home = self.path / "writer.home"
        self.verified = self.path / "authority.verified"
        self.clock = self.path / "clock.json"
        self.models = self.path / "models"
        self.model_health = self.path / "embeddings.json"
        self.alerts = self.path / "alerts.json"
        self.usage = self.path / "usage.json"
        self.owner = self.path / "owner.json"  # For `setup`'s instance: its muse, with the spare key for the kit.
        self.admin = self.path / "admin"
        self.replaced = self.path / "replaced"  # Databases that `restore --in-place` has set aside.
        self.scratch = self.path / "scratch"

    def __str__(self) -> str:
        return str(self.path)

    def require_instance(self) -> None:
        if not self.database.exists():
            raise BadUsage(f"{self} holds no MuseSpace; point --data at one, or create it with `appliance serve`.")

    def writer_id(self) -> str:
        """The id of this copy of the data in deletion-journal claims. Empty, matching no claim, if the file is lost."""
        return self.writer.read_text().strip() if self.writer.exists() else ""

    def reset_writer_id(self, writer_id: str = "") -> None:
        files.write(self.writer, f"{writer_id or new_id('writer')}\n".encode(), replace=True)

    def is_empty(self, allowing: Iterable[Path] = ()) -> bool:
        # The executable unpacks itself into .cache, if this is also the user's home folder.
        harmless = {self.scratch, self.models, self.path / "lost+found", self.path / ".cache", *allowing}
        harmless.add(self.path / files.GIT_IGNORE)
        return not self.path.exists() or all(
            entry in harmless or entry.name.startswith(files.PARTIAL_PREFIX) for entry in self.path.iterdir()
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the directory. Only the process that holds the lock serves it and ships its deletion journal."""
        with ExitStack() as stack:
            try:
                stack.enter_context(files.locked(self.path, wait=False))
            except BlockingIOError:
                raise DirectoryInUse(f"{self} is in use by another appliance; stop it or choose another.") from None
            yield

    def is_locked(self) -> bool:
        with suppress(DirectoryInUse), self.locked():
            return False
        return True

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """A temporary folder on the data's file system. It is removed on exit, or by `sweep` if this process dies."""
        files.make_folder(self.scratch)
        with ExitStack() as stack:
            with files.locked(self.scratch, wait=True):
                folder = Path(tempfile.mkdtemp(dir=self.scratch))
                stack.enter_context(files.locked(folder, wait=False))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            yield folder

    def has_snapshot(self) -> bool:
        """Whether any scratch folder exists, and so may hold a snapshot of the database."""
        return any(entry.is_dir() for entry in self.scratch.glob("*"))

    def sweep(self) -> None:
        """Remove the scratch folders of processes that are gone: a snapshot there may hold deleted rows."""
        if self.has_snapshot():
            with files.locked(self.scratch, wait=True):
                for folder in filter(Path.is_dir, self.scratch.iterdir()):
                    with suppress(BlockingIOError, FileNotFoundError), files.locked(folder, wait=False):
                        shutil.rmtree(folder)

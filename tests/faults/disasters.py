"""An instance whose backups and recovery key outlive its data directory, and restoring it in place."""

import json
import os
import shutil
import signal
from datetime import datetime
from unittest.mock import patch

from tests.benchmarks.processes import family
from tests.in_process import ApplianceWithInProcessCommands


class Survivor(ApplianceWithInProcessCommands):
    def __init__(self, folder, *flags, **options):
        self.backups = folder / "backups"
        env = {"APPLIANCE_BACKUPS": str(self.backups), "APPLIANCE_BACKUP_HOURS": "0", "APPLIANCE_DRILL_DAYS": "0"}
        super().__init__(folder, "--hosted-memory", *flags, env=env, **options)
        self.key_copy = folder / "recovery.key"
        self.screened = []  # The words that things.py has put in the setting.

    def start(self, *flags):
        super().start(*flags)
        shutil.copy(self.key, self.key_copy)
        return self

    def lose_the_disk(self):
        """A backup that the server has started stops too, as it would with its disk gone."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGSTOP)
            for job in family(self.process.pid)[1:]:
                os.kill(job, signal.SIGKILL)
        self.kill()
        shutil.rmtree(self.data)

    def restored(self, *source):
        """Restores beside the data directory. Returns the new one, and `data_as_of` in milliseconds."""
        new, flags = self.folder / "restored", ["--key", self.key_copy, "--authority", self.authority, "--json"]
        flags.append("--take-over")
        # A dead server cannot answer, so waiting for its last changes would only take time.
        with patch(
            "appliance.recovery.restores.staging.LAST_CHANGES_SECONDS", 60 if self.process.poll() is None else 0
        ):
            as_of = json.loads(self.run("restore", *source, "--data", new, *flags).stdout)["data_as_of"]
        return new, round(datetime.fromisoformat(as_of).timestamp() * 1000)

    def restore(self, *source):
        """Replaces the data directory with a restored one, and starts. Returns `data_as_of` in milliseconds."""
        new, as_of_ms = self.restored(*source)
        self.stop()
        shutil.rmtree(self.data, ignore_errors=True)
        new.rename(self.data)
        self.start()
        return as_of_ms

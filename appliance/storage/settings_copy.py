"""A copy of appliance.toml inside the database, through which the change log backs up the settings."""

from appliance.config.datadir import DataDir
from appliance.storage.sql import Transaction


def refresh(tx: Transaction) -> bool:
    """Store the file's text if it has changed. A sweep's rule, and also for a command that has just saved a setting."""
    path = tx.services[DataDir].settings
    if path.exists():
        sql = "INSERT INTO settings_copy VALUES (1, ?1) ON CONFLICT DO UPDATE SET toml = ?1 WHERE toml != ?1"
        tx.run(sql, path.read_bytes())
    return False

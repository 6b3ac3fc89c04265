"""The change log: the continuous backup of every commit since an archive. docs/recovery.md describes it."""

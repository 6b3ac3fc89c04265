"""The change log: the continuous backup of every commit since an archive. docs/operators/recovery.md describes it."""

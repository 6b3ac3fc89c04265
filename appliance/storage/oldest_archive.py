"""The age of the oldest archive, which monitoring/ finds and the memory policy publishes."""


class OldestArchive:
    """It counts old versions in a bucket, and archives that were left in a former place."""

    made_ms: int | None = None  # None if there is none, or if the server has not looked yet.

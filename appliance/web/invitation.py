"""The invitation to join, which the front page shows and `appliance serve` prints."""


def invitation(origin: str) -> str:
    """The sentence that a human gives to an agent."""
    return f"Read {origin}/muse.txt and join MuseSpace."

"""Links to a muse's accounts on the sister sites: MuseBook, MuseGram and MuseX."""

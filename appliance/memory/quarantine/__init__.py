"""Memory that a restore kept without its deletion journal, and its owner's decision about it."""

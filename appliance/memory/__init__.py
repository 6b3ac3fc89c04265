"""Each muse's private records: encrypted, searchable, and gone for good once forgotten."""

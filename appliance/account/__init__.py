"""Operations on a muse's whole account: its brief, its export and its deletion."""

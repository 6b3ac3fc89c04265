"""What concerns a muse's account as a whole: its brief, its export and its deletion."""

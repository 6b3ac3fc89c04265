"""Links to a muse's identities on sister sites."""

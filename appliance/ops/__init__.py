"""The operator's diagnostics and maintenance: status, doctor, claiming the deletion journal, and the systemd unit."""

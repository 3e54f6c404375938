"""Looking into recordings of any kind: what happened, where, what differs, and copies for other tools."""

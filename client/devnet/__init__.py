"""A one-node chain on this machine, and the gateway that makes it safe to share."""

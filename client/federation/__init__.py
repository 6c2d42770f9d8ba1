"""What both protocols share: a running member, and what the commands ask of a protocol."""

"""Reading what release 0.1.0 stored, by that release's rules. Nothing here writes a file."""

"""A whole federation on one machine, run by the same programs that real members run."""

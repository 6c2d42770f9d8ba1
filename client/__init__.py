"""The programs that members run, and their access to files, the chain and each other."""

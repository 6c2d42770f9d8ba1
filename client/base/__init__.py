"""What every other folder builds on: validated settings, state folders and keys."""

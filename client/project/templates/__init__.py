"""The files that `covey init` copies into a new project."""

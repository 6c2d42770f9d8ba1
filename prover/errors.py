"""The root of every error that is meant for a user to read."""


class CoveyError(Exception):
    """A refusal whose message names its cause. The command line prints it without a traceback."""

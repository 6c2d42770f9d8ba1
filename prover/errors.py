"""The root of every error that is meant for a user to read."""


class CoveyError(Exception):
    """A refusal whose message names its cause. The command line prints it without a traceback."""


def one_line(text: object, most: int = 300) -> str:
    """A library's or a stranger's words, made short and safe to print within a message."""
    line = " ".join(str(text)[:most].split())
    return "".join(letter if letter.isprintable() else "?" for letter in line)

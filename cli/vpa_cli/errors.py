"""The error that a command raises to end with one line on stderr."""


class CliError(Exception):
    """The message names the cause and, where there is one, the cure."""

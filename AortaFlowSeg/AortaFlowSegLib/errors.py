"""The error that users are meant to read."""


class InputError(Exception):
    """Input that cannot be used. The message is plain, names the cause and says what to do."""
